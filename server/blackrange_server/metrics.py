"""Prometheus metrics. Every label value comes from the config, never from a request."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from blackrange_server.defences.base import Detector
from blackrange_server.keys.keyring import Key, Keyring
from blackrange_server.ledger.ledger import Ledger
from blackrange_server.model_config import ModelConfig
from blackrange_server.refusal import STATUSES, Refusal
from blackrange_shared.feedback import FULL_VECTOR, HARD_LABEL, TOP_1
from blackrange_shared.wire import ProblemType

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_ALERTING = [reason for reason, status in STATUSES.items() if status in (429, 503)]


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

    def expect(self, keys: Iterable[str]) -> None:
        """Start the series that alerts watch at zero, or `increase()` would miss their start."""
        self.refusals.labels("", ProblemType.BAD_KEY)
        for key in keys:
            for reason in _ALERTING:
                self.refusals.labels(key, reason)

    def for_model(self, model: str) -> ModelMetrics:
        return ModelMetrics(*(histogram.labels(model) for histogram in self._by_model))

    def _histogram(self, name: str, text: str, buckets: Sequence[float], *labels: str) -> Histogram:
        return Histogram(
            f"blackrange_{name}", text, ["model", *labels], buckets=buckets, registry=self.registry
        )


class LedgerCollector(Collector):
    """Reads the counts from the ledger at each scrape, so that they outlive a replica."""

    def __init__(self, ledger: Ledger, keyring: Keyring, models: Mapping[str, ModelConfig]) -> None:
        self._ledger = ledger
        self._keyring = keyring
        self._models = models
        self._loop = asyncio.get_running_loop()

    def collect(self) -> Iterator[Metric]:
        families = asyncio.run_coroutine_threadsafe(self._read(), self._loop).result(timeout=30)
        yield GaugeMetricFamily(
            "blackrange_ledger_up", "Whether Redis answered", value=bool(families)
        )
        yield from families

    async def _read(self) -> list[Metric]:
        queries = CounterMetricFamily(
            "blackrange_queries", "Images answered", labels=["key", "model", "feedback"]
        )
        suspected = CounterMetricFamily(
            "blackrange_suspected_queries",
            "Images that a detector flagged",
            labels=["key", "model"],
        )
        quota = GaugeMetricFamily("blackrange_quota", "Images in all", labels=["key"])
        remaining = GaugeMetricFamily("blackrange_quota_remaining", "Images left", labels=["key"])
        for key in self._keyring.keys().values():
            try:
                statement = await self._ledger.statement(key)
            except Refusal:
                return []
            # Series start at zero, or `increase()` would miss their first queries.
            models = list(filter(key.policy.may_use, self._models))
            levels = filter(key.policy.feedback.covers, (HARD_LABEL, TOP_1, FULL_VECTOR))
            zeros = {(model, str(level.kind)): 0 for level in levels for model in models}
            for (model, kind), count in (zeros | statement.by_model_and_feedback).items():
                queries.add_metric([key.name, model, kind], count)
            watched = {model: 0 for model in models if self._is_watched(key, model)}
            for model, count in (watched | statement.suspected_by_model).items():
                suspected.add_metric([key.name, model], count)
            if key.policy.quota is not None and self._keyring.is_valid(key):
                quota.add_metric([key.name], key.policy.quota)
                remaining.add_metric([key.name], max(key.policy.quota - statement.since_reset, 0))
        return [queries, suspected, quota, remaining]

    def _is_watched(self, key: Key, model: str) -> bool:
        defences = (*self._models[model].defences, *key.defences)
        return not key.is_referee and any(isinstance(each, Detector) for each in defences)
