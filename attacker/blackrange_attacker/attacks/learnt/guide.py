"""A loss for surrogates that do not have the victim's classes."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from blackrange_attacker.attacks.protocol import Steps
from blackrange_attacker.attacks.transfer.losses import FeatureLoss, Rehearsal
from blackrange_attacker.attacks.transfer.parts import Share
from blackrange_attacker.attacks.transfer.scene import Scene
from blackrange_attacker.surrogates.requests import Outputs, as_picture


class Resemblance(FeatureLoss):
    """Towards the features of the starting image (Inkawhich et al., 2019), or with no target, those
    of a plain picture. It reads no label of the surrogate's.

    The paper shortens the distance to those features. This follows the line to them, as
    `intermediate` does.
    """

    name = "resemblance"
    reads_classes: ClassVar[bool] = False
    depth: Share = 0.5

    def directions(self, scene: Scene, rehearse: Rehearsal) -> Steps[Sequence[Tensor]]:
        if scene.task.goal.target is not None and scene.task.starts:
            guide = as_picture(scene.task.starts[0], scene.lineup.device)
        else:
            guide = scene.original.mean((2, 3), keepdim=True).expand_as(scene.original)
        features = yield Outputs(torch.cat([guide, scene.original]), scene.team, self.depth)
        return [wanted - clean for wanted, clean in features]
