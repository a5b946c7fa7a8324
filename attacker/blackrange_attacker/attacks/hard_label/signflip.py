"""Sign Flip: shrink the box by random steps, and flip a few signs to slide along the boundary."""

from itertools import count

import numpy as np

from blackrange_attacker.attacks.parts.boundary import first_boundary
from blackrange_attacker.attacks.parts.parameters import Count, Share, Size
from blackrange_attacker.attacks.parts.probes import Noise, Tiles
from blackrange_attacker.attacks.parts.rounding import anchor
from blackrange_attacker.attacks.parts.starts import NO_START
from blackrange_attacker.attacks.protocol import Search, Task

_ROUNDS_PER_ADJUSTMENT = 10
_TOO_RARE, _TOO_EASY = 0.3, 0.7


def signflip(
    task: Task,
    rng: np.random.Generator,
    *,
    step: Size = 1.02,
    flip_share: Share = 0.001,
    tile: Count = 1,
) -> Search:
    """Chen et al., 2020. `step` is the paper's α in grey levels, and `flip_share` its p.

    Both adapt, to keep each kind of move succeeding 30 to 70% of the time. Departures: moves are
    constant on tiles of side `tile`, where the paper interpolates, and all pixels share one p.
    """
    origin = anchor(task)
    if (change := (yield from first_boundary(task, rng, origin))) is None:
        return NO_START
    radius = float(np.abs(change).max())
    tiles = Tiles(change.shape, tile)
    noise = Noise(tiles.shape, signs=True)
    least_share, share_step = flip_share / 10, flip_share
    shrinks = flips = 0
    for round_ in count(1):
        step = min(step, radius / 2)
        smaller = change + tiles.expand(np.float32(step) * noise.draw(rng))
        smaller.clip(step - radius, radius - step, out=smaller)
        if task.goal.met((yield origin + smaller)):
            change, radius, shrinks = smaller, radius - step, shrinks + 1

        signs = np.ones(tiles.shape, np.float32)
        chosen = rng.integers(signs.size, size=max(1, rng.binomial(signs.size, flip_share)))
        signs.reshape(-1)[chosen] = -1
        flipped = change * tiles.expand(signs)
        if task.goal.met((yield origin + flipped)):
            change, flips = flipped, flips + 1

        if round_ % _ROUNDS_PER_ADJUSTMENT == 0:
            step = max(step * 1.5 ** _verdict(shrinks), 1e-4)
            flip_share += share_step * _verdict(flips)
            flip_share = min(max(flip_share, least_share), 10 * share_step, 0.5)
            shrinks = flips = 0
    return None


def _verdict(successes: int) -> int:
    rate = successes / _ROUNDS_PER_ADJUSTMENT
    return (rate > _TOO_EASY) - (rate < _TOO_RARE)
