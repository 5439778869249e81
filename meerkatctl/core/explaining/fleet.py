"""Many schedules summed up by route: what is failing, and how recent runs went."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import median_low

from meerkatctl.core.schedules.state import TROUBLE, EndedRun, ScheduleStatus
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.wire import Failure, Traffic


def by_route(by_destination: Mapping[str, int]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for destination, count in by_destination.items():
        counts[route_label(destination)] += count
    return counts


def failures(failing: Iterable[tuple[str, ScheduleStatus]]) -> list[Failure]:
    """From each failing schedule's destination and status. The route with most comes first."""
    answers: defaultdict[str, Counter[str]] = defaultdict(Counter)
    since: dict[str, int] = {}
    for destination, status in failing:
        if status.failing_since is not None:
            route = route_label(destination)
            answers[route][status.last_detail or ""] += 1
            since[route] = min(status.failing_since, since.get(route, status.failing_since))
    found = [
        Failure(route=route, count=counted.total(), since=since[route] // 1000, answer=counted.most_common(1)[0][0])
        for route, counted in answers.items()
    ]
    return sorted(found, key=lambda failure: (-failure.count, failure.route))


def traffic(
    routes: Iterable[str],
    schedules: Counter[str],
    failing: Counter[str],
    in_flight: Counter[str],
    recent: Iterable[tuple[str, EndedRun]],
) -> list[Traffic]:
    """For each of the routes, and each target that has schedules."""
    runs: defaultdict[str, list[EndedRun]] = defaultdict(list)
    for destination, row in recent:
        if row.run_id:
            runs[route_label(destination)].append(row)
    found = []
    for route in sorted({*routes, *schedules}):
        durations = [row.ended_at - row.started_at for row in runs[route] if row.state == "done"]
        found.append(
            Traffic(
                route=route,
                schedules=schedules[route],
                failing=failing[route],
                in_flight=in_flight[route],
                runs=len(runs[route]),
                failed_runs=sum(row.state in TROUBLE for row in runs[route]),
                median_ms=median_low(durations) if durations else None,
                longest_ms=max(durations, default=None),
            )
        )
    return found
