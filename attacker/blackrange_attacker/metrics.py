"""A run's own Prometheus metrics."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast, get_args

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from blackrange_attacker.runs.observer import Observer
from blackrange_attacker.runs.records import Experiment, Result, Status
from blackrange_shared.errors import BlackrangeError

_LABELS = ["attack", "model"]


class RunMetrics(Observer, Collector):
    """Register it with any `CollectorRegistry`. Its counters start at zero in each sitting."""

    def __init__(self) -> None:
        self._labels: list[str] | None = None
        self._images = self._queries = self._refused = 0
        self._seconds = 0.0
        self._statuses = dict.fromkeys(get_args(Status), 0)

    def prepared(self, experiment: Experiment, images: int) -> None:
        self._labels, self._images = [experiment.attack, experiment.victim.name], images

    def started(self, earlier: list[str]) -> None:
        self._statuses = {status: earlier.count(status) for status in self._statuses}

    def queried(self, queries: int) -> None:
        self._queries = max(self._queries, queries)  # two senders may report out of order

    def finished(self, result: Result) -> None:
        self._statuses[result.status] += 1
        self._refused += result.refused
        self._seconds += result.local_seconds

    def collect(self) -> Iterator[Metric]:
        if self._labels is None:
            return
        for family, name, text, value in (
            (CounterMetricFamily, "queries", "The attack's queries", self._queries),
            (CounterMetricFamily, "refused_queries", "Of finished images", self._refused),
            (CounterMetricFamily, "local_seconds", "Of finished images", self._seconds),
            (GaugeMetricFamily, "images", "Images in the run", self._images),
        ):
            metric = family(f"blackrange_attacker_{name}", text, labels=_LABELS)
            metric.add_metric(self._labels, value)
            yield metric
        finished = GaugeMetricFamily(
            "blackrange_attacker_finished_images", "Over all sittings", labels=[*_LABELS, "status"]
        )
        for status, count in self._statuses.items():
            finished.add_metric([*self._labels, status], count)
        yield finished


@contextmanager
def with_metrics(
    observer: Observer, port: int | None, host: str = "127.0.0.1"
) -> Iterator[Observer]:
    """An observer that tells `observer` everything, and serves metrics if there is a port."""
    if port is None:
        yield observer
        return
    metrics, registry = RunMetrics(), CollectorRegistry()
    registry.register(metrics)
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise BlackrangeError(f"Cannot serve metrics on {host}:{port}: {error.strerror}") from None
    with server:
        try:
            yield cast(Observer, _Each(observer, metrics))
        finally:
            server.shutdown()


class _Each:
    def __init__(self, *observers: Observer) -> None:
        self._observers = observers

    def __getattr__(self, event: str) -> Callable[..., None]:
        def tell(*arguments: Any, **keywords: Any) -> None:
            for observer in self._observers:
                getattr(observer, event)(*arguments, **keywords)

        return tell
