"""Any answer as a vector over the classes."""

import numpy as np
from numpy.typing import NDArray

from blackrange_shared.feedback import Feedback, FullVector, HardLabel


def shown_probabilities(answer: Feedback, classes: int) -> NDArray[np.float32]:
    """A new array, with zeros for the classes that the answer hides. A bare label has 1."""
    if isinstance(answer, FullVector):
        return answer.probabilities.astype(np.float32)
    shown = np.zeros(classes, np.float32)
    if isinstance(answer, HardLabel):
        labels, probabilities = np.array([answer.label]), np.ones(1)
    else:
        labels, probabilities = answer.labels, answer.probabilities
    shown[labels[labels >= 0]] = probabilities[labels >= 0]
    return shown
