"""The images within ε of an original. Everything here is in grey levels, 0 to 255."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from blackrange_shared.pictures import Pixels

Norm = Literal["linf", "l2"]

# float32 cannot hold `original + ε` exactly. This is a few of its steps at 255.
_FLOAT_SLACK = 1e-4


def sendable(image: Pixels, *, integer: bool) -> Pixels:
    """`image` as the victim receives it: clipped, and rounded unless the key takes float32."""
    if not integer:
        return image.clip(0, 255).astype(np.float32, copy=False)
    if image.dtype == np.uint8:
        return image
    clipped: Pixels = image.clip(0, 255)
    if clipped.dtype.kind == "f":
        np.rint(clipped, out=clipped)
    return clipped.astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Ball:
    original: Pixels
    eps: float
    norm: Norm
    integer: bool

    def distance(self, image: Pixels) -> float:
        if image.dtype == np.uint8:
            gaps = np.maximum(image, self.original) - np.minimum(image, self.original)
        else:
            gaps = np.abs(image - self.original)
        if self.norm == "linf":
            return float(gaps.max())
        flat = gaps.ravel()
        return float(np.sqrt(np.einsum("i,i", flat, flat, dtype=np.float64)))

    def admits(self, distance: float) -> bool:
        return distance <= self.eps + (0 if self.integer else _FLOAT_SLACK)

    @cached_property
    def lower(self) -> Pixels:
        """The darkest corner of the L∞ ball."""
        return sendable(self.original - np.float32(self.eps), integer=self.integer)

    @cached_property
    def upper(self) -> Pixels:
        """The brightest corner of the L∞ ball."""
        return sendable(self.original + np.float32(self.eps), integer=self.integer)

    def snap(self, image: Pixels) -> Pixels:
        """An image near `image` that can be sent as it is, and lies in the ball."""
        rounded = sendable(image, integer=self.integer)
        if self.norm == "linf":
            return rounded.clip(self.lower, self.upper)
        if self.admits(self.distance(rounded)):
            return rounded
        # Rounding adds length of its own, so the scale that fits has to be searched for.
        change = image.astype(np.float32) - self.original
        best, fits, too_long = sendable(self.original, integer=self.integer), 0.0, 1.0
        for _ in range(14):
            scale = (fits + too_long) / 2
            candidate = sendable(self.original + scale * change, integer=self.integer)
            if self.admits(self.distance(candidate)):
                best, fits = candidate, scale
            else:
                too_long = scale
        return best
