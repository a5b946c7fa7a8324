"""Finding where a path of pictures crosses the decision boundary."""

from collections.abc import Callable

from blackrange_attacker.attacks.protocol import Steps
from blackrange_shared.feedback import Feedback
from blackrange_shared.pictures import Pixels

Path = Callable[[float], Pixels]
Test = Callable[[Feedback], bool]


def bisect(path: Path, passes: Test, bad: float, good: float, tolerance: float) -> Steps[float]:
    """The place nearest to `bad` at which `path` passed. It is known to pass at `good`."""
    while abs(good - bad) > tolerance:
        middle = (good + bad) / 2
        if passes((yield path(middle))):
            good = middle
        else:
            bad = middle
    return good
