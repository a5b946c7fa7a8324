"""Square: random search over the corners of the L∞ ball."""

import math
from bisect import bisect_left
from itertools import count
from typing import Annotated

import numpy as np
from pydantic import Field

from blackrange_attacker.attacks.ball import Ball
from blackrange_attacker.attacks.protocol import Search, Task
from blackrange_shared.pictures import Pixels

Area = Annotated[float, Field(gt=0, le=1)]

_HALVINGS = (10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000)
_CHANNEL_SIGNS = np.array([[code & 1, code & 2, code & 4] for code in range(8)], bool)


def square(task: Task, rng: np.random.Generator, *, start_area: Area | None = None) -> Search:
    """Andriushchenko et al., 2020. `start_area` is the paper's p: 0.05, or 0.01 when targeted.

    The squares shrink on the paper's schedule for 10,000 queries (100,000 when targeted) whatever
    the budget, so a short run is the beginning of a long one. Ties are accepted, so that the search
    keeps moving where scores are rounded or saturated.
    """
    ball = task.ball
    stripes = rng.random((1, task.original.shape[1], 3)) < 0.5
    return square_from(np.where(stripes, ball.upper, ball.lower), task, rng, start_area)


def square_from(
    start: Pixels, task: Task, rng: np.random.Generator, start_area: float | None = None
) -> Search:
    """The search itself, from any picture in the ball. It paints on `start`."""
    untargeted = task.goal.target is None
    start_area = start_area or (0.05 if untargeted else 0.01)
    height, width, _ = start.shape
    image = start
    best_gain = task.goal.gain((yield image))
    for step in count():
        area = start_area / 2 ** bisect_left(_HALVINGS, step if untargeted else step // 10)
        side = min(max(round(math.sqrt(area * height * width)), 1), height, width)
        down, across, colour = rng.random(3).tolist()
        top, left = int(down * (height - side + 1)), int(across * (width - side + 1))
        window = np.s_[top : top + side, left : left + side]
        before = image[window].copy()
        image[window] = _other_corner(task.ball, window, before, colour)
        gain = task.goal.gain((yield image))
        if gain >= best_gain:
            best_gain = gain
        else:
            image[window] = before
    return None


def _other_corner(ball: Ball, window: tuple[slice, slice], now: Pixels, draw: float) -> Pixels:
    """The window at ±ε in each channel, and never as it is now: that would waste a query."""
    code, fraction = divmod(draw * 8, 1)
    upper, lower = ball.upper[window], ball.lower[window]
    corner = np.where(_CHANNEL_SIGNS[int(code)], upper, lower)
    if corner.tobytes() == now.tobytes():
        corner = np.where(_CHANNEL_SIGNS[(int(code) + 1 + int(fraction * 7)) % 8], upper, lower)
    return corner
