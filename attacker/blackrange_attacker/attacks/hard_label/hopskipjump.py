"""HopSkipJump: estimate the boundary's normal, step along it, and bisect back to the boundary."""

import math
from itertools import count

import numpy as np

from blackrange_attacker.attacks.parts.ascent import steepest
from blackrange_attacker.attacks.parts.boundary import first_boundary, size_of, to_boundary
from blackrange_attacker.attacks.parts.estimators import Prober
from blackrange_attacker.attacks.parts.parameters import Count, Size
from blackrange_attacker.attacks.parts.probes import Tiles
from blackrange_attacker.attacks.parts.rounding import anchor, probe_size
from blackrange_attacker.attacks.parts.starts import NO_START
from blackrange_attacker.attacks.protocol import Search, Task

_MOST_PROBES = 10_000
_MOST_HALVINGS = 20
# Finer bisection is lost in the rounding: of 8-bit pictures, and of float32 ones.
_FINEST_ON_8_BITS, _FINEST = 2**-10, 2**-20


def hopskipjump(
    task: Task, rng: np.random.Generator, *, probes: Count = 100, gamma: Size = 1, tile: Count = 1
) -> Search:
    """Chen, Jordan and Wainwright, 2020. Round t uses `probes` × √t probes.

    The published probes are γ/d of the distance long, far under a grey level a pixel. On 8 bits
    they are one level, and on float32 no less than 0.01, which a victim's own rounding can resolve.
    """
    origin = anchor(task)
    if (change := (yield from first_boundary(task, rng, origin))) is None:
        return NO_START
    pixels, tiles = origin.size, Tiles(origin.shape, tile)
    precision = gamma / pixels ** (1.5 if task.norm == "l2" else 2)
    precision = max(precision, _FINEST_ON_8_BITS if task.integer else _FINEST)
    for round_ in count(1):
        distance = size_of(task, change)
        size = probe_size(task, max(gamma * distance / pixels**1.5, 0.01))
        normal = yield from Prober(task.goal, tiles, size, rng).normal(
            origin + change, min(int(probes * math.sqrt(round_)), _MOST_PROBES), centred=True
        )
        stride = steepest(normal, task.norm) * np.float32(distance / math.sqrt(round_))
        for _ in range(_MOST_HALVINGS):
            farther = (task.original + change + stride).clip(0, 255) - task.original
            if task.goal.met((yield origin + farther)):
                change = yield from to_boundary(task, origin, farther, precision)
                break
            stride /= 2
    return None
