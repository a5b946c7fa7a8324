"""Sharing what is scarce between keys, so that a greedy one cannot starve the others."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from blackrange_server.refusal import Refusal
from blackrange_shared.wire import ProblemType

_Result = TypeVar("_Result")


class Room:
    """A bounded amount of something, for the event loop's thread only.

    Beyond its first request, a key may hold no more than it leaves free. So one key gets half of
    the room, two get a third each, and some is always left for a key that holds none.
    """

    def __init__(self, capacity: int, what: str) -> None:
        self._free = capacity
        self._what = what
        self._held: Counter[str] = Counter()

    def check(self, key: str, amount: int, *, own: int = 0) -> None:
        """Refuse unless a request that holds `own` could take `amount` more."""
        left, held = self._free - amount, self._held[key]
        if left < 0 or (held > own and held + amount > left):
            detail = f"This key's share of {self._what} is full."
            raise Refusal(ProblemType.OVERLOADED, detail, retry_after=0.25)

    @contextmanager
    def holding(self, key: str, amount: int) -> Iterator[Callable[[int], None]]:
        """Hold `amount` or refuse. The function that it gives raises the amount, or refuses."""
        own = 0

        def raise_to(total: int) -> None:
            nonlocal own
            if (more := total - own) > 0:
                self.check(key, more, own=own)
                self._move(key, more)
                own = total

        raise_to(amount)
        try:
            yield raise_to
        finally:
            self._move(key, -own)

    def _move(self, key: str, amount: int) -> None:
        self._free -= amount
        self._held[key] += amount


class Workshop:
    """Threads for decoding and defences. No key has more tasks in line than there are threads."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads)
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(threads))

    async def run(self, key: str, task: Callable[..., _Result], *arguments: object) -> _Result:
        async with self._turns[key]:
            return await asyncio.get_running_loop().run_in_executor(self._pool, task, *arguments)
