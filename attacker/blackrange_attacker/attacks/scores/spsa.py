"""SPSA: Adam along gradients estimated from probes of random signs."""

from itertools import count

import numpy as np

from blackrange_attacker.attacks.parts.ascent import Walker
from blackrange_attacker.attacks.parts.estimators import Prober
from blackrange_attacker.attacks.parts.parameters import Count, Size
from blackrange_attacker.attacks.parts.probes import Tiles
from blackrange_attacker.attacks.parts.rounding import probe_size
from blackrange_attacker.attacks.protocol import Search, Task

_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.999


def spsa(
    task: Task,
    rng: np.random.Generator,
    *,
    pairs: Count = 128,
    delta: Size = 2.55,
    step: Size = 2.55,
    tile: Count = 1,
) -> Search:
    """Uesato et al., 2018. `delta` and `step` are in grey levels. Each position costs a query."""
    walker = Walker(task)
    tiles = Tiles(task.original.shape, tile)
    prober = Prober(task.goal, tiles, probe_size(task, delta), rng, signs=True)
    mean, square = np.zeros((2, *task.original.shape), np.float32)
    for steps in count(1):
        gradient = yield from prober.gradient(walker.position, pairs)
        mean += (1 - _MEAN_DECAY) * (gradient - mean)
        square += (1 - _SQUARE_DECAY) * (gradient**2 - square)
        spread = np.sqrt(square / (1 - _SQUARE_DECAY**steps)) + 1e-12
        walker.move(step / (1 - _MEAN_DECAY**steps) * mean / spread)
        yield walker.picture()
    return None
