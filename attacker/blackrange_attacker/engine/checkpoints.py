"""What a transfer attack would have submitted, had its budget been smaller."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, takewhile

from blackrange_attacker.attacks.ball import Ball
from blackrange_attacker.attacks.protocol import Budget, Iterate
from blackrange_attacker.engine.sent import as_sent
from blackrange_shared.pictures import Pixels


@dataclass(frozen=True, eq=False)
class Snapshot:
    iterations: int
    seconds: float
    measures: Mapping[str, float]
    picture: Pixels


def marks_within(budget: Budget, most: int | None = None) -> list[float]:
    """Budgets about √2 apart that end at the real one: in seconds, or else in iterations."""
    if budget.seconds is not None:
        end: float = budget.seconds
        ladder = (round(2 ** (step / 2), 3) for step in count(-6))
    else:
        end = budget.iterations or 0
        ladder = (round(10 * 2 ** (step / 2)) for step in count(-6))
    marks = sorted({*takewhile(lambda mark: mark < end, ladder), end})
    return marks if most is None else marks[max(len(marks) - most, 0) :]


class Checkpoints:
    def __init__(self, ball: Ball, budget: Budget, most: int | None) -> None:
        # None where the first iteration ended after the mark.
        self.at_marks: dict[float, Snapshot | None] = {}
        self._ball = ball
        self._in_seconds = budget.seconds is not None
        self._ahead = deque(marks_within(budget, most))
        self._latest: tuple[Iterate, int, float] | None = None

    def record(self, iterate: Iterate, iterations: int, seconds: float) -> None:
        position = seconds if self._in_seconds else iterations
        if self._ahead and self._ahead[0] < position:
            before = self._snapshot()
            while self._ahead and self._ahead[0] < position:
                self.at_marks[self._ahead.popleft()] = before
        self._latest = iterate, iterations, seconds

    def close(self) -> Snapshot | None:
        """The candidate to submit. It also stands at the marks that the attack did not pass."""
        last = self._snapshot()
        self.at_marks |= dict.fromkeys(self._ahead, last)
        self._latest = None
        return last

    def _snapshot(self) -> Snapshot | None:
        if self._latest is None:
            return None
        iterate, iterations, seconds = self._latest
        picture = as_sent(self._ball.snap(iterate.candidate()), self._ball)
        return Snapshot(iterations, seconds, dict(iterate.measures), picture)
