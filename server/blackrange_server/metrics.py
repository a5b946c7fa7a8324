"""Prometheus metrics. Every label value comes from the config, never from a request."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from blackrange_server.keys import Key
from blackrange_server.ledger.ledger import Ledger
from blackrange_server.refusal import Refusal
from blackrange_shared.feedback import FULL_VECTOR, HARD_LABEL, TOP_1

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


@dataclass(frozen=True)
class ModelMetrics:
    queue_seconds: Histogram
    inference_seconds: Histogram
    batch_size: Histogram


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.refusals = Counter(
            "blackrange_refusals", "Requests turned down", ["key", "reason"], registry=self.registry
        )
        self.request_seconds = self._histogram(
            "request_seconds", "From a query's headers to its answer", _SECONDS, "feedback"
        )
        self._by_model = (
            self._histogram("queue_seconds", "A request's wait for a worker", _SECONDS),
            self._histogram("inference_seconds", "One batch's time in the model", _SECONDS),
            self._histogram("batch_size", "Images in one batch", (1, 2, 4, 8, 16, 32, 64)),
        )

    def for_model(self, model: str) -> ModelMetrics:
        return ModelMetrics(*(histogram.labels(model) for histogram in self._by_model))

    def _histogram(self, name: str, text: str, buckets: Sequence[float], *labels: str) -> Histogram:
        return Histogram(
            f"blackrange_{name}", text, ["model", *labels], buckets=buckets, registry=self.registry
        )


class LedgerCollector(Collector):
    """Reads the query counts from the ledger at each scrape, so that they outlive a replica."""

    def __init__(self, ledger: Ledger, keys: Sequence[Key], models: Sequence[str]) -> None:
        self._ledger = ledger
        self._keys = keys
        self._models = models
        self._loop = asyncio.get_running_loop()

    def collect(self) -> Iterator[Metric]:
        queries = asyncio.run_coroutine_threadsafe(self._read(), self._loop).result(timeout=30)
        yield GaugeMetricFamily(
            "blackrange_ledger_up", "Whether Redis answered", value=queries is not None
        )
        if queries is not None:
            yield queries

    async def _read(self) -> Metric | None:
        queries = CounterMetricFamily(
            "blackrange_queries", "Images answered", labels=["key", "model", "feedback"]
        )
        for key in self._keys:
            # Series start at zero, or `increase()` would miss their first queries.
            zeros = {
                (model, str(level.kind)): 0
                for model in self._models
                for level in (HARD_LABEL, TOP_1, FULL_VECTOR)
                if key.policy.may_use(model) and key.policy.feedback.covers(level)
            }
            try:
                counts = zeros | await self._ledger.counts(key)
            except Refusal:
                return None
            for (model, kind), count in counts.items():
                queries.add_metric([key.name, model, kind], count)
        return queries
