"""What an attack can ask of the surrogates.

Pictures are float32 tensors, N × 3 × H × W in 0 to 1, on the surrogates' device. One of the
victim's input size stands for a whole image, and each surrogate resizes it to its own.
"""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.attacks.protocol import LocalRequest
from blackrange_attacker.surrogates.member import Member
from blackrange_shared.pictures import Pixels

# From each chosen surrogate's output for N pictures to the N values to maximise.
Objective = Callable[[Sequence[Tensor]], Tensor]


def as_picture(pixels: Pixels, device: torch.device) -> Tensor:
    """Grey levels, H × W × 3, as a batch of one picture."""
    planes = torch.from_numpy(np.array(pixels.transpose(2, 0, 1), np.float32, order="C"))
    return planes[None].to(device) / 255


def as_pixels(picture: Tensor) -> Pixels:
    pixels: Pixels = (picture[0] * 255).permute(1, 2, 0).contiguous().cpu().numpy()
    return pixels


@dataclass(frozen=True)
class Pass:
    """One batch of pictures on its way through a surrogate."""

    size: tuple[int, int]
    # One for each picture, so that what happens to it does not depend on the rest of the batch.
    streams: Sequence[np.random.Generator]
    pool: Sequence[Pixels]


class Refining(Protocol):
    def __hash__(self) -> int: ...

    def applied(self, member: Member, batch: Pass) -> AbstractContextManager[None]:
        """While this is entered, `member` is the refined network."""


@dataclass(frozen=True)
class Lineup:
    """The surrogates, as one image's attack sees them. Each list has an entry for each."""

    device: torch.device
    # One that lacks the victim's classes is attacked away from its own label for the image.
    goals: Sequence[Goal]
    knows_victims_classes: Sequence[bool]
    operations: Sequence[int]


@dataclass(frozen=True, eq=False)
class Introduction(LocalRequest):
    """Answered with a `Lineup`."""

    original: Pixels
    goal: Goal

    @property
    def batch_key(self) -> Hashable:
        return Introduction


@dataclass(frozen=True, eq=False)
class Outputs(LocalRequest):
    """Answered with each chosen surrogate's logits or, given a `depth`, its features there."""

    pictures: Tensor
    members: tuple[int, ...]
    depth: float | None = None

    @property
    def batch_key(self) -> Hashable:
        return type(self), self.pictures.shape, self.members, self.depth


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureGradients(Outputs):
    """Answered with the gradient of an objective of the logits at each surrogate's features."""

    objective: Objective


@dataclass(frozen=True, eq=False, kw_only=True)
class Gradients(Outputs):
    """Answered with the objective's value for each picture, and its gradient at each picture."""

    objective: Objective
    refinements: tuple[Refining, ...] = ()
    seed: int = 0
    pool: Sequence[Pixels] = ()

    @property
    def batch_key(self) -> Hashable:
        return super().batch_key, self.refinements, id(self.pool)
