"""Objectives to maximise, of the surrogates' logits or of their features."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn import functional

from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.attacks.protocol import Steps
from blackrange_attacker.attacks.transfer.parts import Part, Share
from blackrange_attacker.attacks.transfer.scene import Scene, root_mean_square
from blackrange_attacker.surrogates.requests import FeatureGradients, Objective, Outputs

if TYPE_CHECKING:
    from blackrange_attacker.surrogates.ensemble import Ensemble

_MASKED_COPIES_AT_ONCE = 6


@dataclass(frozen=True)
class Aim:
    """A loss, made ready for one image."""

    # The objective of these surrogates' outputs.
    objective: Callable[[tuple[int, ...]], Objective]
    # Where the outputs are read. None is the logits.
    depth: float | None = None


# Runs the attack for some iterations under another aim, and returns the picture that it reaches.
Rehearsal = Callable[[Aim, int], Steps[Tensor]]


class Loss(Part):
    # Whether a target has to be among a surrogate's classes.
    reads_classes: ClassVar[bool] = True

    @abstractmethod
    def aim(self, scene: Scene, rehearse: Rehearsal) -> Steps[Aim]: ...


class LogitLoss(Loss):
    """A loss of the surrogates' mean logits. Those with classes of their own are scored apart."""

    @abstractmethod
    def belief(self, logits: Tensor, label: int) -> Tensor:
        """How strongly each row of `logits` says `label`."""

    def gain(self, logits: Tensor, goal: Goal) -> Tensor:
        """The one place where targeted and untargeted differ in sign."""
        if goal.target is None:
            return -self.belief(logits, goal.label)
        return self.belief(logits, goal.target)

    def objective(self, scene: Scene, members: tuple[int, ...]) -> Objective:
        lineup = scene.lineup
        groups: dict[int | None, list[int]] = {}
        for place, member in enumerate(members):
            shared = lineup.knows_victims_classes[member]
            groups.setdefault(None if shared else member, []).append(place)

        def mean_gain(logits: Sequence[Tensor]) -> Tensor:
            gains = [
                self.gain(_mean([logits[at] for at in group]), lineup.goals[members[group[0]]])
                for group in groups.values()
            ]
            return _mean(gains)

        return mean_gain

    def aim(self, scene: Scene, rehearse: Rehearsal) -> Steps[Aim]:
        yield from ()
        return Aim(lambda members: self.objective(scene, members))


class CrossEntropy(LogitLoss):
    """The class's log-probability.

    It is taken from the log-odds. A softmax in float32 loses the class's own gradient once its
    probability rounds to one, which a targeted attack reaches within a few steps.
    """

    name = "cross-entropy"

    def belief(self, logits: Tensor, label: int) -> Tensor:
        return functional.logsigmoid(logits[:, label] - _others(logits, label).logsumexp(1))


class Logit(LogitLoss):
    """The class's logit, whose gradient does not fade on success (Zhao et al., 2021)."""

    name = "logit"

    def belief(self, logits: Tensor, label: int) -> Tensor:
        return logits[:, label]


class Margin(LogitLoss):
    """The class's logit over the highest other one. It is positive where the goal is met."""

    name = "margin"

    def belief(self, logits: Tensor, label: int) -> Tensor:
        return logits[:, label] - _others(logits, label).amax(1)


class FeatureLoss(Loss):
    """How far a middle layer's output has moved along a direction that is chosen beforehand.

    The papers name a layer for each network. Here it is the one at `depth`, from 0 to 1, among
    the layers that nothing bypasses. Views must keep the picture's size.
    """

    depth: Share = 0.5

    @abstractmethod
    def directions(self, scene: Scene, rehearse: Rehearsal) -> Steps[Sequence[Tensor]]:
        """One for each surrogate of `scene.team`."""

    def prepare(self, ensemble: "Ensemble") -> None:
        for member in ensemble.members:
            member.layer_at(self.depth)

    def aim(self, scene: Scene, rehearse: Rehearsal) -> Steps[Aim]:
        directions = yield from self.directions(scene, rehearse)
        weights = {
            member: direction / root_mean_square(direction)
            for member, direction in zip(scene.team, directions, strict=True)
        }

        def objective(members: tuple[int, ...]) -> Objective:
            return lambda features: _mean(
                [
                    (found * weights[member]).flatten(1).mean(1)
                    for member, found in zip(members, features, strict=True)
                ]
            )

        return Aim(objective, self.depth)


class Intermediate(FeatureLoss):
    """Onwards from where `rehearsal` iterations of cross-entropy lead (Huang et al., 2019)."""

    name = "intermediate"
    rehearsal: PositiveInt = 10

    def directions(self, scene: Scene, rehearse: Rehearsal) -> Steps[Sequence[Tensor]]:
        guide = yield from rehearse(
            (yield from CrossEntropy().aim(scene, rehearse)), self.rehearsal
        )
        features = yield Outputs(torch.cat([guide, scene.original]), scene.team, self.depth)
        return [moved - clean for moved, clean in features]


class Importance(FeatureLoss):
    """Along the logit's gradient, summed over copies with pixels dropped (Wang et al., 2021).

    The paper is untargeted. With a target, the features that raise its logit are promoted.
    """

    name = "importance"
    masks: PositiveInt = 30
    drop: Share = 0.3

    def directions(self, scene: Scene, rehearse: Rehearsal) -> Steps[Sequence[Tensor]]:
        objective, sums = Logit().objective(scene, scene.team), []
        for first in range(0, self.masks, _MASKED_COPIES_AT_ONCE):
            count = min(_MASKED_COPIES_AT_ONCE, self.masks - first)
            kept = scene.uniform(0, 1, (count, *scene.original.shape[1:])) >= self.drop
            gradients = yield FeatureGradients(
                scene.original * kept, scene.team, self.depth, objective=objective
            )
            sums.append([gradient.sum(0) for gradient in gradients])
        return [_mean(parts) for parts in zip(*sums, strict=True)]


def _others(logits: Tensor, label: int) -> Tensor:
    return torch.cat([logits[:, :label], logits[:, label + 1 :]], 1)


def _mean(tensors: Sequence[Tensor]) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.stack(list(tensors)).mean(0)
