"""Prometheus metrics and the request log. Both name a route by its pattern, since a path may hold a user's id."""

import logging
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from duly.engine.runtime import Runtime
from duly.maintenance import health
from duly.schema.errors import DulyError

log = logging.getLogger("duly.request")
_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class _Store(Collector):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("duly_cache_bytes", "Size of this process's search cache", self._runtime.cache.bytes)
        try:
            state = health.check(self._runtime)
        except DulyError:
            state = None
        yield GaugeMetricFamily("duly_store_up", "Whether the store answers", int(state is not None))
        for name, value in state.model_dump(exclude={"status", "problems"}).items() if state else ():
            yield GaugeMetricFamily(f"duly_{name}", f"{name.replace('_', ' ').capitalize()}, in the whole store", value)


class Monitor:
    def __init__(self, runtime: Runtime) -> None:
        self._registry = registry = CollectorRegistry()
        self._requests = Counter("duly_requests", "API requests", ["route", "status"], registry=registry)
        self._seconds = Histogram(
            "duly_request_seconds", "Their duration", ["route"], registry=registry, buckets=_BUCKETS
        )
        ProcessCollector(registry=registry)
        registry.register(_Store(runtime))

    def record(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
        level = logging.WARNING if status >= 500 else logging.DEBUG
        log.log(level, "request", extra={"route": route, "status": status, "ms": round(1000 * seconds, 1)})

    def render(self) -> bytes:
        return generate_latest(self._registry)
