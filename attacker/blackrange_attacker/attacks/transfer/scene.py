"""What the parts of one image's attack share."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from blackrange_attacker.attacks.protocol import Task
from blackrange_attacker.surrogates.requests import Lineup, as_picture


@dataclass(eq=False)
class Scene:
    """Pictures are 1 × 3 × H × W, in 0 to 1. Lengths are per pixel: under L2 they are root mean
    squares, so that no part needs to know the norm."""

    task: Task
    rng: np.random.Generator
    lineup: Lineup
    # The surrogates that give gradients, and those of them in use for this iteration.
    team: tuple[int, ...]
    members: tuple[int, ...]
    step: float = 0.0
    # Written by `momentum`, and read by `lookahead`.
    velocity: Tensor | float = 0.0

    @cached_property
    def original(self) -> Tensor:
        return as_picture(self.task.original, self.lineup.device)

    @cached_property
    def eps(self) -> float:
        return self.per_pixel(self.task.eps / 255)

    def per_pixel(self, length: float) -> float:
        return length if self.task.norm == "linf" else length / math.sqrt(self.original.numel())

    @cached_property
    def _box(self) -> tuple[Tensor, Tensor]:
        return (self.original - self.eps).clamp_(min=0), (self.original + self.eps).clamp_(max=1)

    def project(self, picture: Tensor) -> Tensor:
        """`picture`, brought into the ε-ball and into the range of pixels."""
        if self.task.norm == "linf":
            return picture.clamp(*self._box)
        change = picture - self.original
        shrink = (self.eps / root_mean_square(change)).clamp(max=1)
        return (self.original + shrink * change).clamp_(0, 1)

    def steepest(self, gradient: Tensor) -> Tensor:
        """The direction of length one that gains most along `gradient`."""
        if self.task.norm == "linf":
            return gradient.sign()
        return unit_mean(gradient) / root_mean_square(unit_mean(gradient))

    def uniform(self, low: float, high: float, shape: tuple[int, ...]) -> Tensor:
        draws = torch.from_numpy(self.rng.random(shape, np.float32)).to(self.lineup.device)
        return draws.mul_(high - low).add_(low)


_TINY = torch.finfo(torch.float32).tiny


def root_mean_square(values: Tensor) -> Tensor:
    return values.square().mean().sqrt().clamp(min=_TINY)


def unit_mean(values: Tensor) -> Tensor:
    """Scaled to a mean magnitude of one. Zeros, which a saturated loss gives, stay zeros."""
    return values / values.abs().mean().clamp(min=_TINY)
