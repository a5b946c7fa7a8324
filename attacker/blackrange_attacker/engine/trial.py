"""One attack on one image, with its budgets and its clock."""

import logging
import math
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

import numpy as np

from blackrange_attacker.attacks.protocol import Iterate, LocalRequest, Search, Task
from blackrange_attacker.engine.checkpoints import Checkpoints, Snapshot
from blackrange_attacker.engine.evidence import Confirm, Evidence
from blackrange_attacker.engine.sent import as_sent
from blackrange_attacker.engine.stand_in import stand_in
from blackrange_attacker.victim.client import Answer, Withheld
from blackrange_shared.errors import BlackrangeError
from blackrange_shared.feedback import Feedback
from blackrange_shared.pictures import Pixels

log = logging.getLogger(__name__)

# The model's failures cost nothing, but each one takes several requests to find.
_MOST_FAILURES = 10


class Trial:
    """It is always waiting for one of: the surrogates (`local_request`), room in a request
    (`has_query`), the victim's answers, or nothing (`ended`).

    With `checkpoints` it is a transfer trial, which ends by submitting its last iterate.
    """

    def __init__(
        self,
        name: str,
        task: Task,
        start: Callable[[], Search],
        checkpoints: Checkpoints | None = None,
        confirm: Confirm | None = None,
    ) -> None:
        self.name = name
        self.task = task
        self.checkpoints = checkpoints
        self.evidence = Evidence(task, confirm)
        self.queries = 0
        # Of those, the ones that the victim charged for and did not answer.
        self.refused = 0
        self.seconds = 0.0
        self.iterations = 0
        self.local_request: LocalRequest | None = None
        self.submitted: Snapshot | None = None
        self.ended = False
        self.reason: str | None = None
        self.crashed = False

        budget = task.budget
        self._most_queries = math.inf if budget.queries is None else budget.queries
        self._most_seconds = math.inf if budget.seconds is None else budget.seconds
        self._most_iterations = math.inf if budget.iterations is None else budget.iterations
        self._search = _started(start)
        self._next: Pixels | None = None
        self._rest: Iterator[Pixels] | None = None
        self._answers: list[Feedback] | None = None
        self._awaited = 0
        self._failures = 0
        self._guarded(self._resume, None)

    @property
    def has_query(self) -> bool:
        return self._next is not None

    @property
    def queries_left(self) -> float:
        return self._most_queries - self.queries

    @property
    def settled(self) -> bool:
        """It has ended, and none of its queries is in the air."""
        return self.ended and not self._awaited

    def take_query(self) -> Pixels:
        picture, self._next = self._next, None
        assert picture is not None
        self.queries += 1
        self._awaited += 1
        if self._rest is not None:
            self._guarded(self._draw, self._rest)
        return picture

    def give_feedback(self, picture: Pixels, answer: Answer) -> None:
        self._awaited -= 1
        if isinstance(answer, Withheld):
            self._note(answer)
            feedback = stand_in(self.task)
        else:
            feedback = answer
            self.evidence.weigh(picture, feedback)
        if self._answers is not None:
            self._answers.append(feedback)
        if self.ended or self._awaited or self.has_query:
            return
        self.evidence.note_cost(self.queries, self.seconds)
        if self.evidence.success and not self.task.past_eps:
            self._end(None)
        elif self._failures >= _MOST_FAILURES:
            self._end(f"the model failed on {self._failures} of its queries")
        elif self.queries_left <= 0:
            self._end("the query budget is spent")
        else:
            self._guarded(self._resume, feedback if self._answers is None else self._answers)

    def give_local_answer(self, answer: Any, seconds: float) -> None:
        self.local_request = None
        self.seconds += seconds
        self._guarded(self._resume, answer)

    def _note(self, withheld: Withheld) -> None:
        self._failures += withheld.cause == "failed"
        if withheld.charged:
            self.refused += 1
        else:
            # It keeps its place in the budget, so that no result depends on when this is learnt.
            self.queries -= 1
            self._most_queries -= 1

    def _guarded(self, step: Callable[[Any], None], argument: Any) -> None:
        """A fault in an attack costs one image, not the run."""
        try:
            step(argument)
        except BlackrangeError:
            raise
        except Exception as error:
            log.exception("The attack crashed on %s", self.name)
            self.crashed, self.checkpoints = True, None
            self._end(f"the attack crashed: {error!r}")

    def _resume(self, answer: Any) -> None:
        while self.seconds <= self._most_seconds:
            started = perf_counter()
            try:
                request = self._search.send(answer)
            except StopIteration as stop:
                return self._end(stop.value or "the attack stopped by itself")
            finally:
                self.seconds += perf_counter() - started
            if self.seconds > self._most_seconds:
                break
            if isinstance(request, LocalRequest):
                self.local_request = request
                return None
            if isinstance(request, Iterate):
                if not self._count(request):
                    return self._end("the iteration budget is spent")
                answer = self.seconds
            elif self.queries_left <= 0:
                return self._end("the query budget is spent")
            elif isinstance(request, np.ndarray):
                self._answers, self._rest = None, None
                self._next = as_sent(request, self.task.ball)
                return None
            else:
                answer = self._answers = []
                self._rest = iter(request)
                self._draw(self._rest)
                if self.has_query:
                    return None
        return self._end("the time budget is spent")

    def _draw(self, images: Iterator[Pixels]) -> None:
        if self.queries_left > 0:
            started = perf_counter()
            image = next(images, None)
            self.seconds += perf_counter() - started
            if image is not None and self.seconds <= self._most_seconds:
                self._next = as_sent(image, self.task.ball)

    def _count(self, iterate: Iterate) -> bool:
        """Returns whether the attack may go on. A hybrid may still query after its last one."""
        if self.iterations >= self._most_iterations:
            return False
        self.iterations += 1
        if self.checkpoints is None:
            return True
        self.checkpoints.record(iterate, self.iterations, self.seconds)
        return self.iterations < self._most_iterations

    def _end(self, reason: str | None) -> None:
        self.ended, self.reason = True, reason
        self._next = self._rest = self._answers = None
        self._search.close()
        if self.checkpoints is not None:
            self.submitted = self.checkpoints.close()


def _started(start: Callable[[], Search]) -> Search:
    """Puts what an attack does before its first yield on the clock, and under the guard."""
    return (yield from start())
