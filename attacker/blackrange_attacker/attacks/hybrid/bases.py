"""BASES: search the ensemble's weights, with one transfer attack for each query."""

from itertools import cycle

import numpy as np

from blackrange_attacker.attacks.hybrid.guides import meet_guides
from blackrange_attacker.attacks.parts.ascent import Walker, steepest
from blackrange_attacker.attacks.parts.parameters import Count, Size
from blackrange_attacker.attacks.protocol import Search, Steps, Task
from blackrange_attacker.attacks.transfer.losses import Margin


def bases(
    task: Task,
    rng: np.random.Generator,
    *,
    steps: Count = 10,
    reach: Size = 3,
    rate: Size | None = None,
) -> Search:
    """Cai et al., 2022. One weight at a time goes up and down by `rate`, and the better is kept.

    Each try goes on from the last picture for `steps` steps, `reach` × ε in all, on the weighted
    sum of the surrogates' margins. `rate` is by default a tenth of a weight's first value.
    Departures: it goes on past 50 queries, and compares answers by this project's gain.
    """
    guides = yield from meet_guides(task, rng)
    rate, step = rate or 0.1 / guides.count, np.float32(reach * task.eps / steps)

    def attempt(walker: Walker, weights: dict[int, float]) -> Steps[tuple[float, Walker]]:
        for _ in range(steps):
            gradient = yield from guides.ascent(walker.position, Margin(), weights)
            walker = walker.after(step * steepest(gradient, task.norm))
        return task.goal.gain((yield walker.picture())), walker

    weights = dict.fromkeys(range(guides.count), 1 / guides.count)
    _, walker = yield from attempt(Walker(task), weights)
    for member in cycle(range(guides.count)):
        up, down = (weights | {member: weights[member] + change} for change in (rate, -rate))
        gain_up, walker_up = yield from attempt(walker, up)
        gain_down, walker_down = yield from attempt(walker, down)
        weights, walker = (up, walker_up) if gain_up > gain_down else (down, walker_down)
    return None
