"""Square: random search with square windows. Under L∞ it keeps to the corners of the ball."""

from itertools import count

import numpy as np

from blackrange_attacker.attacks.ball import Ball
from blackrange_attacker.attacks.parts.parameters import Area
from blackrange_attacker.attacks.parts.squares import paint_square, scheduled_area
from blackrange_attacker.attacks.parts.starts import opening
from blackrange_attacker.attacks.protocol import Search, Task
from blackrange_attacker.attacks.scores.square_l2 import square_l2
from blackrange_shared.pictures import Pixels

_START_AREAS = {
    ("linf", "untargeted"): 0.05,
    ("linf", "targeted"): 0.01,
    ("l2", "untargeted"): 0.1,
    ("l2", "targeted"): 0.02,
}


def square(task: Task, rng: np.random.Generator, *, start_area: Area | None = None) -> Search:
    """Andriushchenko et al., 2020. `start_area` is the paper's p, by default as published.

    The squares shrink on the paper's schedule for 10,000 queries (100,000 when targeted) whatever
    the budget, so a short run is the beginning of a long one. Ties are accepted, so that the search
    keeps moving where scores are rounded or saturated.
    """
    start_area, stretch = _schedule(task, start_area)
    if task.norm == "l2":
        return (yield from square_l2(task, rng, start_area, stretch))
    image, answer = yield from opening(task, lambda: _stripes(task.ball, rng))
    best_gain = task.goal.gain(answer)
    for step in count():
        area = scheduled_area(start_area, step // stretch)
        window, before = paint_square(image, task.ball, area, rng)
        gain = task.goal.gain((yield image))
        if gain >= best_gain:
            best_gain = gain
        else:
            image[window] = before
    return None


def _stripes(ball: Ball, rng: np.random.Generator) -> Pixels:
    return np.where(rng.random((1, ball.original.shape[1], 3)) < 0.5, ball.upper, ball.lower)


def _schedule(task: Task, start_area: float | None) -> tuple[float, int]:
    """The first squares' area, and how many times slower than for 10,000 queries they shrink."""
    goal, stretch = ("untargeted", 1) if task.goal.target is None else ("targeted", 10)
    return start_area or _START_AREAS[task.norm, goal], stretch
