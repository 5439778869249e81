"""Prometheus metrics. No label names a schedule or a session, so their number stays small."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from meerkat_daemon.store.changes import Changes
from meerkatctl.core.wire import Status

_BOUNDS = (5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 120_000, 600_000, 3_600_000)


class _Histogram:
    """Plain counts: the library's own takes a lock for each observation, which is too dear for every run."""

    def __init__(self) -> None:
        self._counts, self._total = [0] * (len(_BOUNDS) + 1), 0

    def observe(self, milliseconds: int) -> None:
        self._counts[bisect_left(_BOUNDS, milliseconds)] += 1
        self._total += milliseconds

    def family(self, name: str, summary: str) -> Metric:
        bounds = [*(str(bound / 1000) for bound in _BOUNDS), "+Inf"]
        buckets = [(bound, sum(self._counts[: place + 1])) for place, bound in enumerate(bounds)]
        return HistogramMetricFamily(name, summary, buckets=buckets, sum_value=self._total / 1000)


class _Snapshot(Collector):
    def __init__(self, families: Iterator[Metric]) -> None:
        self._families = list(families)

    def collect(self) -> list[Metric]:
        return self._families


class Metrics:
    def __init__(self) -> None:
        self._runs: Counter[tuple[str, str]] = Counter()
        self._lateness, self._duration = _Histogram(), _Histogram()

    def hear(self, changes: Changes) -> None:
        for schedule, row in changes.ended:
            self._runs[schedule.spec.destination.partition("/")[0], row.state] += 1
            if row.run_id:
                self._lateness.observe(row.late)
                self._duration.observe(row.ended_at - row.started_at)

    def text(self, status: Status | None, in_flight: int, is_writable: bool) -> bytes:
        """Without a status, the database did not answer."""
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Snapshot(self._families(status, in_flight, is_writable)))
        return generate_latest(registry)

    def _families(self, status: Status | None, in_flight: int, is_writable: bool) -> Iterator[Metric]:
        runs = CounterMetricFamily(
            "meerkat_runs", "Runs that this node recorded as ended.", labels=["route", "outcome"]
        )
        for labels, count in sorted(self._runs.items()):
            runs.add_metric(labels, count)
        yield runs
        yield self._lateness.family("meerkat_run_lateness_seconds", "From when a run was due to when it was claimed.")
        yield self._duration.family("meerkat_run_duration_seconds", "From a run's claim to its end.")
        yield GaugeMetricFamily("meerkat_calls_in_flight", "Calls that this node is waiting on.", in_flight)
        yield GaugeMetricFamily(
            "meerkat_database_up", "1 if the database can be read and written.", bool(status and is_writable)
        )
        if status:
            schedules = GaugeMetricFamily(
                "meerkat_schedules", "Schedules by state, in the installation.", labels=["state"]
            )
            for state, count in status.counts.items():
                schedules.add_metric([state], count)
            yield schedules
            yield GaugeMetricFamily("meerkat_overdue_turns", "Turns owed for over a second.", status.overdue)
            yield GaugeMetricFamily("meerkat_faulty_schedules", "Schedules set aside, up to 100.", len(status.faulty))
            yield GaugeMetricFamily(
                "meerkat_firing_nodes", "Nodes that claim turns.", sum(node.firing for node in status.nodes)
            )
