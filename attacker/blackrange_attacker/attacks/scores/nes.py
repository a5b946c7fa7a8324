"""NES: projected ascent along gradients estimated from Gaussian probes."""

import numpy as np

from blackrange_attacker.attacks.parts.ascent import Plateau, Walker, steepest
from blackrange_attacker.attacks.parts.estimators import Prober
from blackrange_attacker.attacks.parts.parameters import Count, Momentum, Size
from blackrange_attacker.attacks.parts.probes import Tiles
from blackrange_attacker.attacks.parts.rounding import probe_size
from blackrange_attacker.attacks.protocol import Search, Task


def nes(
    task: Task,
    rng: np.random.Generator,
    *,
    pairs: Count = 25,
    sigma: Size = 0.255,
    step: Size | None = None,
    momentum: Momentum = 0.9,
    tile: Count = 1,
) -> Search:
    """Ilyas et al., 2018. `sigma` and `step` are in grey levels; on 8 bits `sigma` is at least 1.

    The step starts at 2.55 (L∞) or 76.5 (L2), and halves when the gain fell over five steps. Each
    new position costs one query. Untargeted, the gain is the margin, not the cross-entropy.
    """
    walker = Walker(task)
    prober = Prober(task.goal, Tiles(task.original.shape, tile), probe_size(task, sigma), rng)
    step = step or (2.55 if task.norm == "linf" else 76.5)
    schedule = Plateau(step, least=step / 200, patience=5)
    velocity = np.zeros(task.original.shape, np.float32)
    while True:
        gradient = yield from prober.gradient(walker.position, pairs)
        velocity = momentum * velocity + (1 - momentum) * gradient
        walker.move(np.float32(schedule.step) * steepest(velocity, task.norm))
        schedule.record(task.goal.gain((yield walker.picture())))
