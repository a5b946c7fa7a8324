"""Changes to a batch of pictures, N × 3 × H × W in 0 to 1. They draw on torch's random state."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from blackrange_shared.training.examples import Images


def as_pictures(images: Images) -> Tensor:
    return torch.tensor(images).permute(0, 3, 1, 2) / 255


def as_images(pictures: Tensor) -> Images:
    levels = (pictures.detach().expand(-1, 3, -1, -1) * 255).round().clamp(0, 255)
    return levels.byte().permute(0, 2, 3, 1).contiguous().numpy()


def jittered(pictures: Tensor, strength: float) -> Tensor:
    """Each is turned, stretched and shifted at random. At strength 1, by up to 10°, 10% and 7%."""
    if not strength:
        return pictures
    turn, wide, high, across, down = (torch.rand(5, len(pictures)) * 2 - 1) * strength
    cos, sin = (turn * math.radians(10)).cos(), (turn * math.radians(10)).sin()
    wide, high = 1.1**wide, 1.1**high
    matrices = torch.stack(
        [wide * cos, -high * sin, 0.14 * across, wide * sin, high * cos, 0.14 * down], 1
    )
    grid = functional.affine_grid(matrices.view(-1, 2, 3), [*pictures.shape], align_corners=False)
    return functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)


def pgd(
    pictures: Tensor, gain: Callable[[Tensor], Tensor], eps: float | Tensor, steps: int
) -> Tensor:
    """Projected gradient ascent on `gain` within an L∞ radius, from a random start in it
    (Madry et al., 2018). The start is the same in all channels, so that grey stays grey."""
    lower, upper = (pictures - eps).clamp(min=0), (pictures + eps).clamp(max=1)
    moved = (pictures + eps * (2 * torch.rand_like(pictures[:, :1]) - 1)).clamp(lower, upper)
    for _ in range(steps):
        (gradient,) = torch.autograd.grad(gain(moved.requires_grad_()), moved)
        moved = (moved.detach() + gradient.sign() * (2.5 * eps / steps)).clamp(lower, upper)
    return moved
