"""Fewer bits for each colour."""

import numpy as np
from pydantic import Field

from blackrange_server.defences.base import InputDefence, grey_levels, like
from blackrange_shared.pictures import Pixels


class BitDepth(InputDefence):
    """Feature squeezing (Xu et al., 2018): the nearest of 2^bits levels from black to white."""

    bits: int = Field(default=4, ge=1, le=8)

    def filter(self, image: Pixels, rng: np.random.Generator) -> Pixels:
        step = 255 / (2**self.bits - 1)
        nearest = np.rint(np.rint(np.arange(256) / step) * step).astype(np.uint8)
        return like(image, nearest.take(grey_levels(image)))
