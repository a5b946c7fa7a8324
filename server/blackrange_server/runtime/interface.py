"""What the batcher needs of a way to run a model."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from blackrange_shared.pictures import Pixels

Logits = NDArray[np.float32]


class Runtime(Protocol):
    # How many threads may call `logits` at once, and the most images that one call should take.
    workers: int
    batch: int

    def logits(self, images: Pixels, *, alone: bool = False) -> Logits:
        """`images` are N × H × W × 3 at the model's size: uint8, or float32 in 0 to 1.

        `alone` says that no other work is running or waiting.
        """

    def describe(self) -> str: ...
