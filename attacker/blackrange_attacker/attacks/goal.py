"""What counts as adversarial, and the one objective that leads there."""

import math
import sys
from dataclasses import dataclass

import numpy as np

from blackrange_shared.feedback import Feedback, FullVector, HardLabel


@dataclass(frozen=True, slots=True)
class Goal:
    """Any class but `label` or, if there is a `target`, that class."""

    label: int
    target: int | None = None

    def met(self, feedback: Feedback) -> bool:
        if self.target is None:
            return feedback.label != self.label
        return feedback.label == self.target

    def gain(self, feedback: Feedback) -> float:
        """The objective to maximise, from whatever the feedback shows.

        Targeted: the target's log-probability, or -inf while it is out of sight. Untargeted: the
        margin of the best other class over the true one, in log-probability.
        """
        if isinstance(feedback, HardLabel):
            return float(self.met(feedback))
        probabilities = feedback.probabilities
        wanted = self.label if self.target is None else self.target
        if isinstance(feedback, FullVector):
            place = wanted
        elif len(places := np.flatnonzero(feedback.labels == wanted)):
            place = int(places[0])
        else:
            return math.inf if self.target is None else -math.inf
        own = float(probabilities[place])
        if self.target is not None:
            return _log(own)
        if len(probabilities) == 1:
            return _log(1 - own) - _log(own)
        rival = max(probabilities[:place].max(initial=0), probabilities[place + 1 :].max(initial=0))
        return _log(rival) - _log(own)


def _log(probability: float) -> float:
    return math.log(max(probability, sys.float_info.min))
