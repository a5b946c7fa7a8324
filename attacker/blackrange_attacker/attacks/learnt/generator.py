"""A network that makes an adversarial picture in one pass."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from blackrange_attacker.attacks.ball import Norm
from blackrange_attacker.attacks.protocol import Iterate, Search, Task
from blackrange_attacker.surrogates.requests import as_picture, as_pixels

_CODE_SIDE = 7


class PerturbationGenerator(nn.Module):
    """Poursaeed et al., 2018, with a far smaller network. They train one for each target. Here
    one serves all: each target adds a learnt map to the picture's code."""

    def __init__(self, targets: int, width: int, grey: bool, norm: Norm, eps: float) -> None:
        super().__init__()
        self.norm, self.eps = norm, eps
        deep, channels = 2 * width, 1 if grey else 3
        self.encode = nn.Sequential(
            nn.Conv2d(3, width, 3, 2, 1), nn.SiLU(), nn.Conv2d(width, deep, 3, 2, 1)
        )
        self.aims = nn.Embedding(targets, deep * _CODE_SIDE**2)
        self.decode = nn.Sequential(
            *(nn.SiLU(), nn.Conv2d(deep, deep, 3, padding=1), nn.GroupNorm(1, deep), nn.SiLU()),
            *(nn.Conv2d(deep, channels * 16, 3, padding=1), nn.PixelShuffle(4)),
        )

    def forward(self, pictures: Tensor, targets: Tensor) -> Tensor:
        code = self.encode(4 * pictures - 2)
        aims = self.aims(targets).unflatten(1, (-1, _CODE_SIDE, _CODE_SIDE))
        drawn = self.decode(code + functional.interpolate(aims, code.shape[2:], mode="bilinear"))
        change: Tensor = drawn[..., : pictures.shape[2], : pictures.shape[3]].expand_as(pictures)
        if self.norm == "linf":
            return (pictures + self.eps * change.tanh()).clamp(0, 1)
        unit = functional.normalize(change.flatten(1)).view_as(pictures)
        return (pictures + self.eps * unit).clamp(0, 1)


def generate(network: PerturbationGenerator, task: Task, rng: np.random.Generator) -> Search:
    picture = as_picture(task.original, torch.device("cpu"))
    candidate = as_pixels(network(picture, torch.tensor([task.goal.target or 0])))
    yield Iterate(lambda: candidate)
    return "it makes one candidate"
