"""Fingerprints by which the near-duplicate queries of an attack are known."""

from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from blackrange_server.defences.base import Detector, grey_levels
from blackrange_shared.pictures import Pixels

_WORD = 8
_USUAL_STRIDE = 25
_FEWEST_WINDOWS = 1000


class Blacklight(Detector):
    """Li et al., 2022. A secret salt is added to each pixel, the sums are quantised, sliding
    windows of them are hashed, and the largest hashes are the fingerprint.

    Departures: a keyed multiply-and-shift hash of all windows at once stands in for SHA, which
    is safe as long as no hash or salt leaves the server. Windows are 25 values apart, and closer
    in an image that would otherwise have fewer than 1,000 of them.
    """

    quantisation: int = Field(default=50, ge=1, le=128)
    window: int = Field(default=50, ge=_WORD, le=1024)
    stride: int | None = Field(default=None, ge=1)
    hashes: int = Field(default=50, ge=1, le=1000)

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if self.match > self.hashes:
            raise ValueError("match cannot exceed hashes")
        return self

    def fingerprint(self, image: Pixels, secret: int) -> NDArray[np.uint64]:
        values = grey_levels(image).ravel()
        if len(values) < self.window:
            values = np.pad(values, (0, self.window - len(values)))
        span = len(values) - self.window
        stride = self.stride or min(max(span // _FEWEST_WINDOWS, 1), _USUAL_STRIDE)
        # The last word of a window may overlap the one before it.
        offsets = [*range(0, self.window - _WORD, _WORD), self.window - _WORD]
        salt, multipliers = _keys(secret, len(values), len(offsets))
        bins = (values + salt) // np.uint8(self.quantisation)  # the sum wraps around

        hashes = np.zeros(span // stride + 1, np.uint64)
        for offset, multiplier in zip(offsets, multipliers, strict=True):
            hashes += np.ndarray(len(hashes), "<u8", bins, offset, (stride,))
            hashes *= multiplier
            hashes ^= hashes >> np.uint64(32)
        kept = min(self.hashes, len(hashes))
        return np.unique(np.partition(hashes, -kept)[-kept:])


@lru_cache(maxsize=32)
def _keys(secret: int, values: int, words: int) -> tuple[NDArray[np.uint8], NDArray[np.uint64]]:
    rng = np.random.default_rng(secret)
    salt = rng.integers(256, size=values, dtype=np.uint8)
    return salt, rng.integers(1 << 64, size=words, dtype=np.uint64) | np.uint64(1)
