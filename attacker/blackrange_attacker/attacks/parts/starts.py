"""Finding a first adversarial picture, however far away. Every check is a query."""

import numpy as np

from blackrange_attacker.attacks.parts.bisection import Test
from blackrange_attacker.attacks.protocol import Steps, Task
from blackrange_shared.pictures import Pixels

NO_START = "no starting image was found that the victim puts in a wanted class"

_RANDOM_TRIES = 100


def find_start(task: Task, rng: np.random.Generator, passes: Test) -> Steps[Pixels | None]:
    """The first of the task's starts that passes. Untargeted: noise, or a plain colour."""
    for start in task.starts:
        if passes((yield start)):
            return start
    if task.goal.target is not None:
        return None
    for attempt in range(_RANDOM_TRIES):
        # Many victims give all noise one label, which may be the true one.
        if attempt % 2:
            start = np.full_like(task.original, rng.integers(0, 256, 3))
        else:
            start = rng.integers(0, 256, task.original.shape, np.uint8)
        if passes((yield start)):
            return start
    return None
