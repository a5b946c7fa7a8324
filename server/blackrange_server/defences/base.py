"""The three kinds of defence. A defence's fields are its parameters in the config."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from blackrange_shared.pictures import Pixels
from blackrange_shared.strict import StrictModel

# N × classes.
Scores = NDArray[np.float64]


class Defence(StrictModel):
    random: ClassVar[bool] = False


class InputDefence(Defence):
    @abstractmethod
    def filter(self, image: Pixels, rng: np.random.Generator) -> Pixels:
        """A new picture of the same shape and dtype: uint8, or float32 in 0 to 1.

        All chance must come from `rng`, which a repeated request gets in the same state.
        """


class ScoreDefence(Defence):
    """Changes the scores and never the likeliest class, so hard labels bypass it."""

    def on_logits(self, logits: Scores) -> Scores:
        return logits

    def on_probabilities(self, probabilities: Scores) -> Scores:
        """NaN withholds a class. The order of the others is still that of their logits."""
        return probabilities


class Detector(Defence):
    """Flags an image whose fingerprint shares `match` hashes with a remembered one."""

    action: Literal["watch", "refuse"] = "watch"
    match: int = Field(default=25, ge=1)
    memory: int = Field(default=10_000, ge=1, description="How many fingerprints are kept")

    @abstractmethod
    def fingerprint(self, image: Pixels, secret: int) -> NDArray[np.uint64]:
        """Distinct hashes, whose low 48 bits are kept. All replicas share `secret`."""


def grey_levels(image: Pixels) -> Pixels:
    return image if image.dtype == np.uint8 else np.rint(image * 255).astype(np.uint8)


def like(image: Pixels, levels: Pixels) -> Pixels:
    """uint8 `levels`, in the dtype and range of `image`."""
    return levels if image.dtype == np.uint8 else levels / np.float32(255)
