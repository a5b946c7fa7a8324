"""Running a transfer attack as the first stage of a query attack."""

import math
from contextlib import closing

from blackrange_attacker.attacks.protocol import Iterate, Search, Steps, Task
from blackrange_shared.pictures import Pixels

# Under a time budget, the rest is kept for the queries.
_SHARE_OF_TIME = 0.8


def warm_start(transfer: Search, task: Task, iterations: int) -> Steps[Pixels]:
    """The transfer attack's candidate, inside the original's ball."""
    deadline = _SHARE_OF_TIME * (task.budget.seconds or math.inf)
    latest, answer, done, previous = None, None, 0, 0.0
    with closing(transfer):
        while done < iterations:
            try:
                request = transfer.send(answer)
            except StopIteration:
                break
            answer = yield request
            if isinstance(request, Iterate):
                latest, done = request, done + 1
                if answer + (answer - previous) > deadline:
                    break
                previous = answer
    return task.ball.snap(latest.candidate() if latest else task.original)
