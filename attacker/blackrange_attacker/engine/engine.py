"""Advances many trials in step, so that their queries and their gradients travel in batches."""

from collections import defaultdict, deque
from collections.abc import Generator, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from time import perf_counter
from typing import Protocol

from blackrange_attacker.attacks.protocol import Surrogates
from blackrange_attacker.engine.trial import Trial
from blackrange_attacker.victim.client import Answer
from blackrange_shared.errors import BlackrangeError
from blackrange_shared.pictures import Pixels

_Query = tuple[Trial, Pixels]


class Oracle(Protocol):
    """The victim, as the attacker's key sees it."""

    def ask(self, images: Sequence[Pixels]) -> Sequence[Answer]: ...

    def largest_batch(self) -> int: ...

    def quota_left(self) -> int | None: ...

    def stop_retrying(self) -> None: ...


class Engine:
    """With `overlap`, a second request is in the air while the first one's answers are worked on,
    so neither side waits for the other. Without it the victim is idle whenever an attack runs.

    `kept_back` queries of the quota are left for each image, for a referee that shares the key.
    """

    def __init__(
        self,
        oracle: Oracle | None,
        surrogates: Surrogates | None = None,
        *,
        images_in_flight: int,
        batch: int,
        overlap: bool,
        kept_back: int = 0,
    ) -> None:
        self.waiting_seconds = 0.0
        self._oracle = oracle
        self._surrogates = surrogates
        self._images_in_flight = images_in_flight
        self._batch = batch
        self._kept_back = kept_back
        self._depth = 2 if overlap else 1
        self._active: deque[Trial] = deque()
        self._in_air: deque[tuple[list[_Query], Future[Sequence[Answer]]]] = deque()

    def run(self, trials: Iterator[Trial]) -> Generator[Trial, None, None]:
        """Yields each trial as it ends. Closing it waits for the requests in the air."""
        with ThreadPoolExecutor(self._depth) as senders:
            try:
                while self._admit(trials):
                    if not self._serve_locally():
                        self._send(senders)
                        if self._in_air:
                            self._receive()
                            if self._depth > 1 and not self._is_rationed():
                                self._send(senders)
                    for trial in [trial for trial in self._active if trial.settled]:
                        self._active.remove(trial)
                        yield trial
            finally:
                if self._in_air and self._oracle:
                    self._oracle.stop_retrying()

    def _admit(self, trials: Iterator[Trial]) -> bool:
        while len(self._active) < self._images_in_flight and self._quota_covers_another():
            if (trial := next(trials, None)) is None:
                break
            self._active.append(trial)
        return bool(self._active)

    def _quota_covers_another(self) -> bool:
        """A quota spread over many images would run out with none of them finished."""
        left = self._oracle.quota_left() if self._oracle and self._active else None
        if left is None:
            return True
        promised = sum(trial.queries_left + self._kept_back for trial in self._active)
        promised += self._kept_back + self._queries_in_air
        return left - promised >= (self._active[0].task.budget.queries or left + 1)

    @property
    def _queries_in_air(self) -> int:
        """The quota may not show them yet."""
        return sum(len(queries) for queries, _ in self._in_air)

    def _is_rationed(self) -> bool:
        """If so, ended trials are handed over before a spent quota can stop the run."""
        return bool(self._kept_back) and any(trial.settled for trial in self._active)

    def _room(self, oracle: Oracle) -> int:
        room = min(self._batch, oracle.largest_batch())
        if not self._kept_back or (left := oracle.quota_left()) is None:
            return room
        spare = left - self._queries_in_air - self._kept_back * len(self._active)
        if spare <= 0 and not self._in_air:
            raise BlackrangeError(
                f"The quota or cap is spent, but for {max(left, 0)} queries kept for confirming a "
                "success. Raise the key's quota, or max_queries in an API file."
            )
        return min(room, spare)

    def _serve_locally(self) -> bool:
        waiting = [(trial, trial.local_request) for trial in self._active if trial.local_request]
        if not waiting:
            return False
        if self._surrogates is None:
            raise BlackrangeError("The attack asked for surrogates, but its family has none.")
        groups: dict[Hashable, list[Trial]] = defaultdict(list)
        for trial, request in waiting[: self._surrogates.images_in_flight]:
            groups[request.batch_key].append(trial)
        # The others wait, so attacks that rotate their surrogates fall into step.
        group = max(groups.values(), key=len)
        started = perf_counter()
        answers = self._surrogates.serve([trial.local_request for trial in group])
        share = (perf_counter() - started) / len(group)
        for trial, answer in zip(group, answers, strict=True):
            trial.give_local_answer(answer, share)
        return True

    def _send(self, senders: ThreadPoolExecutor) -> None:
        while len(self._in_air) < self._depth and any(trial.has_query for trial in self._active):
            if self._oracle is None:
                raise BlackrangeError("The attack sent a query, but this run has no feedback.")
            if (room := self._room(self._oracle)) <= 0:
                return
            queries = self._gather(room)
            pictures = [picture for _, picture in queries]
            self._in_air.append((queries, senders.submit(self._oracle.ask, pictures)))

    def _gather(self, room: int) -> list[_Query]:
        """Takes queries from the trials in turn, going on from where the last request stopped."""
        queries: list[_Query] = []
        for _ in range(len(self._active)):
            trial = self._active[0]
            while trial.has_query and len(queries) < room:
                queries.append((trial, trial.take_query()))
            if not trial.has_query:
                self._active.rotate(-1)
            if len(queries) == room:
                break
        return queries

    def _receive(self) -> None:
        queries, reply = self._in_air[0]
        started = perf_counter()
        answers = reply.result()
        self.waiting_seconds += perf_counter() - started
        self._in_air.popleft()
        for (trial, picture), answer in zip(queries, answers, strict=True):
            trial.give_feedback(picture, answer)
