"""Prometheus metrics. Only one has a label that names a schedule, and it is bounded, so the series stay few."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import get_args

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from meerkat_daemon.events import RunsEnded
from meerkat_daemon.monitoring.use_cases import health
from meerkat_daemon.operations import documents
from meerkat_daemon.operations.operation import Actor, Resources
from meerkatctl.core.access.reach import Reach
from meerkatctl.core.errors import Refusal
from meerkatctl.core.routing.holds import is_in_force
from meerkatctl.core.schedules.state import RunState
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.wire import Status
from meerkatctl.system import log_writer

_BOUNDS = (5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 120_000, 600_000, 3_600_000)


class _Histogram:
    """Plain counts: the library's own takes a lock for each observation, which is too dear for every run."""

    def __init__(self) -> None:
        self._counts, self._total = [0] * (len(_BOUNDS) + 1), 0

    def observe(self, milliseconds: int) -> None:
        self._counts[bisect_left(_BOUNDS, milliseconds)] += 1
        self._total += milliseconds

    def add_to(self, family: HistogramMetricFamily, route: str) -> None:
        bounds = [*(str(bound / 1000) for bound in _BOUNDS), "+Inf"]
        family.add_metric([route], list(zip(bounds, accumulate(self._counts), strict=True)), self._total / 1000)


class _Families(list[Metric]):
    """What `generate_latest` takes for a collector."""

    def collect(self) -> list[Metric]:
        return self


class Metrics:
    def __init__(self, revoked_uses: Callable[[], int]) -> None:
        self._revoked_uses = revoked_uses
        self._runs: Counter[tuple[str, str]] = Counter()
        self._lateness: dict[str, _Histogram] = defaultdict(_Histogram)  # by route
        self._duration: dict[str, _Histogram] = defaultdict(_Histogram)

    def on_runs_ended(self, event: RunsEnded) -> None:
        for schedule, row in event.rows:
            self._runs[(route := route_label(schedule.spec.destination)), row.state] += 1
            if row.run_id:
                self._lateness[route].observe(row.late)
                self._duration[route].observe(row.ended_at - row.started_at)

    async def text(self, actor: Actor) -> bytes:
        """For a bounded token, a route's series are there only if it reaches all of that route's schedules."""
        reach, status = Reach.of(actor.token, {}), None
        routes = [*filter(reach.covers, actor.resources.node.offers)]
        shared = set[str]() if reach.has_whole_routes else None  # None while it is not known
        families = _Families(ProcessCollector(registry=None).collect())
        with suppress(Refusal):  # metrics matter most when the database is away
            routes += (await documents.current(actor)).route_labels()
            shared = await health.shared_routes(actor) if shared is None else shared
            successes, status = await health.last_successes(actor), await health.status(actor)
            families.extend(_of_the_installation(status, routes, actor.resources.now()))
            families.append(_of_expected_schedules(successes))
        # Prometheus sees no increase in a series that first appears already raised, so each starts at zero.
        self._runs.update({(route, outcome): 0 for route in routes for outcome in get_args(RunState)})
        own = {route for route, _ in self._runs if shared is not None and reach.covers(route) and route not in shared}
        families.extend(self._of_the_node(actor.resources, own, has_database=status is not None))
        return generate_latest(families)

    def _of_the_node(self, resources: Resources, routes: set[str], *, has_database: bool) -> Iterator[Metric]:
        runs = CounterMetricFamily(
            "meerkat_runs", "Runs that this node recorded as ended.", labels=["route", "outcome"]
        )
        for labels, count in sorted(self._runs.items()):
            if labels[0] in routes:
                runs.add_metric(labels, count)
        yield runs
        for name, summary, histograms in (
            ("meerkat_run_lateness_seconds", "From when a run was due to when its call left.", self._lateness),
            ("meerkat_run_duration_seconds", "From when a run's call left to its end.", self._duration),
        ):
            family = HistogramMetricFamily(name, summary, labels=["route"])
            for route in sorted(routes):
                histograms[route].add_to(family, route)
            yield family
        yield GaugeMetricFamily(
            "meerkat_calls_in_flight", "Calls that this node is waiting on.", sum(resources.load().in_flight.values())
        )
        is_working = has_database and resources.node.trouble is None
        yield GaugeMetricFamily("meerkat_database_up", "1 if this node can claim and record.", is_working)
        yield CounterMetricFamily("meerkat_revoked_token_uses", "Requests with a revoked token.", self._revoked_uses())
        yield CounterMetricFamily(
            "meerkat_log_lines_dropped", "Lines that nobody read in time.", log_writer.STDERR.dropped
        )


def _of_the_installation(status: Status, routes: list[str], now: int) -> Iterator[Metric]:
    none = dict.fromkeys(routes, 0)
    failing = none | status.failing_by_route
    yield _gauges("meerkat_schedules", "Schedules by state.", "state", status.counts)
    yield _gauges("meerkat_failing_schedules", "Schedules that are failing, finished ones too.", "route", failing)
    yield GaugeMetricFamily("meerkat_overdue_turns", "Turns owed for over a second.", status.overdue)
    yield GaugeMetricFamily("meerkat_silent_schedules", "Schedules that have not succeeded in time.", status.silent)
    yield _gauges(
        "meerkat_undone_turns", "Turns of the last 24 hours that are undone.", "route", none | status.undone_by_route
    )
    owed = {each.route: each.turns for each in status.backlog}
    yield _gauges("meerkat_owed_turns", "Turns that are owed, whatever they wait for.", "route", none | owed)
    ages = {each.route: max(now // 1000 - each.oldest_due_at, 0) for each in status.backlog}
    yield _gauges("meerkat_oldest_owed_seconds", "How long ago the oldest owed turn was due.", "route", none | ages)
    held = {route: int(route in status.holds and is_in_force(status.holds[route], now)) for route in routes}
    yield _gauges("meerkat_route_held", "1 while a person, its breaker or Retry-After holds the route.", "route", held)
    yield GaugeMetricFamily("meerkat_faulty_schedules", "Schedules set aside, up to 100.", len(status.faulty))
    yield GaugeMetricFamily(
        "meerkat_firing_nodes", "Nodes that claim turns.", sum(node.firing for node in status.nodes)
    )


def _of_expected_schedules(last_successes: list[tuple[str, str, int]]) -> Metric:
    summary = "The last success of a schedule that has expectWithin, or 0."
    family = GaugeMetricFamily("meerkat_last_success_timestamp_seconds", summary, labels=["schedule", "name"])
    for schedule_id, name, moment in last_successes:
        family.add_metric([schedule_id, name], moment / 1000)
    return family


def _gauges(name: str, summary: str, label: str, values: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(name, summary, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
