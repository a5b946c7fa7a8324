"""Square's proposals, and the schedule on which they shrink."""

import math
from bisect import bisect_left

import numpy as np

from blackrange_attacker.attacks.ball import Ball
from blackrange_shared.pictures import Pixels

Window = tuple[slice, slice]

_HALVINGS = (10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000)
_CHANNEL_SIGNS = np.array([[code & 1, code & 2, code & 4] for code in range(8)], bool)


def scheduled_area(start_area: float, step: int) -> float:
    """The share of the image that a square covers, on the schedule for 10,000 queries."""
    return start_area / (1 << bisect_left(_HALVINGS, step))


def random_square(shape: tuple[int, ...], side: int, down: float, across: float) -> Window:
    """The square at these two uniform draws."""
    top, left = int(down * (shape[0] - side + 1)), int(across * (shape[1] - side + 1))
    return slice(top, top + side), slice(left, left + side)


def paint_square(
    image: Pixels, ball: Ball, area: float, rng: np.random.Generator
) -> tuple[Window, Pixels]:
    """Repaints a random square in place. Returns its window, and what was there before."""
    height, width, _ = image.shape
    side = min(max(round(math.sqrt(area * height * width)), 1), height, width)
    down, across, colour = rng.random(3).tolist()
    window = random_square(image.shape, side, down, across)
    before = image[window].copy()
    image[window] = _other_corner(ball, window, before, colour)
    return window, before


def _other_corner(ball: Ball, window: Window, now: Pixels, draw: float) -> Pixels:
    """The window at ±ε in each channel, and never as it is now: that would waste a query."""
    code, fraction = divmod(draw * 8, 1)
    upper, lower = ball.upper[window], ball.lower[window]
    corner = np.where(_CHANNEL_SIGNS[int(code)], upper, lower)
    if corner.tobytes() == now.tobytes():
        corner = np.where(_CHANNEL_SIGNS[(int(code) + 1 + int(fraction * 7)) % 8], upper, lower)
    return corner
