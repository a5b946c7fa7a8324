"""Keeping small changes alive, and lengths exact, when pictures are rounded to 8 bits."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackrange_attacker.attacks.ball import sendable
from blackrange_attacker.attacks.protocol import Task
from blackrange_shared.pictures import Pixels

# Always float32, which is twice as fast. NumPy's stubs lose that in sums with Python numbers.
Floats = NDArray[np.floating[Any]]


def anchor(task: Task) -> Floats:
    """The original as floats, to add changes to.

    Under L∞ on 8 bits each pixel is offset by a fixed amount under half a level. A radius of 20.3
    then rounds to 21 in three pixels of ten and to 20 in the rest, so it shrinks smoothly, where
    plain rounding would demand a whole level at once. A change within a whole ε stays within it.
    """
    original = task.original.astype(np.float32)
    if task.integer and task.norm == "linf":
        original += _dither(original.shape)
    return original


@cache
def _dither(shape: tuple[int, ...]) -> Floats:
    return np.random.default_rng(0).uniform(-0.499, 0.499, shape).astype(np.float32)


def probe_size(task: Task, published: float) -> float:
    """A probe's size in grey levels a pixel: as published, but on 8 bits at least one level."""
    return max(published, 1.0) if task.integer else published


def length(change: Floats) -> float:
    return math.sqrt(float(np.vdot(change, change)))


def within_length(original: Pixels, change: Floats, limit: float, *, integer: bool) -> Pixels:
    """`original + change` as it will be sent, scaled back if need be to lie within `limit` (L2)."""
    # Sums in float32 are a little off, and the referee's are not.
    limit *= 1 - 1e-5
    scale, caution = min(1.0, limit / max(length(change), 1e-12)), 1e-4
    while True:
        picture = sendable(original + np.float32(scale) * change, integer=integer)
        sent = length(np.subtract(picture, original, dtype=np.float32))
        if sent <= limit:
            return picture
        scale *= limit / sent * (1 - caution)
        caution = min(4 * caution, 0.5)
