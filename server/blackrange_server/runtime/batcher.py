"""Runs one model for many requests, off the event loop.

A worker that comes free takes whatever is waiting, up to the runtime's batch, and never waits for
more. So small requests are merged, and a large one is spread over the workers.
"""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from blackrange_server.metrics import ModelMetrics
from blackrange_server.refusal import Refusal
from blackrange_server.runtime.interface import Logits, Runtime
from blackrange_shared.pictures import Pixels
from blackrange_shared.wire import ModelDetails, ProblemType

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Job:
    images: Pixels
    logits: Logits
    done: asyncio.Future[None]
    queued_at: float = field(default_factory=time.perf_counter)
    taken: int = 0
    finished: int = 0


_Part = tuple[_Job, slice]


class Batcher:
    def __init__(
        self, details: ModelDetails, runtime: Runtime, metrics: ModelMetrics, capacity: int
    ) -> None:
        self.details = details
        self._runtime = runtime
        self._metrics = metrics
        self._room = capacity
        self._waiting: deque[_Job] = deque()
        self._unfinished = 0
        self._closed = False
        self._changed = threading.Condition()
        self._workers = [
            threading.Thread(target=self._work, daemon=True) for _ in range(runtime.workers)
        ]
        for worker in self._workers:
            worker.start()

    @contextmanager
    def reserving(self, images: int) -> Iterator[None]:
        """Hold a place in the bounded queue, or refuse. For the event loop's thread only."""
        if images > self._room:
            raise Refusal(ProblemType.OVERLOADED, "The model's queue is full.", retry_after=0.25)
        self._room -= images
        try:
            yield
        finally:
            self._room += images

    async def logits(self, images: Pixels) -> Logits:
        # Rows that a failed batch leaves unwritten stay NaN.
        logits = np.full((len(images), self.details.classes), np.nan, np.float32)
        job = _Job(images, logits, asyncio.get_running_loop().create_future())
        with self._changed:
            self._waiting.append(job)
            self._unfinished += len(images)
            self._changed.notify(len(images))
        await job.done
        # A model may rule a class out with -inf. A NaN anywhere makes the maximum NaN.
        if not np.isfinite(logits.max(axis=1)).all():
            raise Refusal(ProblemType.MODEL_UNAVAILABLE, "The model failed on these images.")
        return logits

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()

    def _work(self) -> None:
        while parts := self._take():
            self._run(parts)
            with self._changed:
                for job, rows in parts:
                    job.finished += rows.stop - rows.start
                    self._unfinished -= rows.stop - rows.start
                    if job.finished == len(job.images):
                        job.done.get_loop().call_soon_threadsafe(_wake, job.done)

    def _take(self) -> list[_Part]:
        parts: list[_Part] = []
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            # Leave the other workers their share of a small load.
            room = min(self._runtime.batch, -(-self._unfinished // len(self._workers)))
            while room and self._waiting:
                job = self._waiting[0]
                if parts and job.images.dtype != parts[0][0].images.dtype:
                    break
                if job.taken == 0:
                    self._metrics.queue_seconds.observe(time.perf_counter() - job.queued_at)
                rows = slice(job.taken, min(job.taken + room, len(job.images)))
                parts.append((job, rows))
                room -= rows.stop - rows.start
                job.taken = rows.stop
                if job.taken == len(job.images):
                    self._waiting.popleft()
        return parts

    def _run(self, parts: list[_Part]) -> None:
        pieces = [job.images[rows] for job, rows in parts]
        started = time.perf_counter()
        try:
            images = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
            logits = self._runtime.logits(images, alone=self._unfinished == len(images))
            for (job, rows), piece in zip(parts, pieces, strict=True):
                job.logits[rows], logits = logits[: len(piece)], logits[len(piece) :]
        except Exception:
            log.exception("%s failed on a batch", self.details.name)
            return
        self._metrics.inference_seconds.observe(time.perf_counter() - started)
        self._metrics.batch_size.observe(len(images))


def _wake(done: asyncio.Future[None]) -> None:
    if not done.cancelled():
        done.set_result(None)
