"""Unlikely classes are left out."""

import numpy as np
from pydantic import Field

from blackrange_server.defences.base import ScoreDefence, Scores


class Floor(ScoreDefence):
    """Withholds each class whose probability is under `least`, except for the likeliest."""

    least: float = Field(default=0.01, gt=0, le=1)

    def on_probabilities(self, probabilities: Scores) -> Scores:
        return np.where(probabilities < self.least, np.nan, probabilities)
