"""What an attack is told of a query that got no answer."""

import numpy as np

from blackrange_attacker.attacks.protocol import Task
from blackrange_shared.feedback import Feedback, FullVector, HardLabel, TopK
from blackrange_shared.wire import NO_LABEL


def stand_in(task: Task) -> Feedback:
    """The least welcome answer: certainly the true class. So any attack turns that move down and
    goes on, and one that knows of detectors can read `refused`."""
    level, label = task.feedback, task.goal.label
    if level.kind == "hard-label":
        return HardLabel(label, refused=True)
    if level.kind == "full-vector":
        return FullVector(np.eye(1, task.classes, label)[0], refused=True)
    labels = np.array([label] + [NO_LABEL] * (level.k - 1))
    return TopK(labels, np.eye(1, level.k)[0], refused=True)
