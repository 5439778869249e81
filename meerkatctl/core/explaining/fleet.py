"""Many schedules summed up by route, or by target: what is failing, and how recent runs went."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import median_low

from meerkatctl.core.schedules.state import TROUBLE, EndedRun, ScheduleStatus
from meerkatctl.core.wire import Failure, Traffic


def failures(failing: Iterable[tuple[str, ScheduleStatus]]) -> list[Failure]:
    """From each failing schedule's destination and status. The route with most comes first."""
    answers: defaultdict[str, Counter[str]] = defaultdict(Counter)
    since: dict[str, int] = {}
    for route, status in failing:
        if status.failing_since is not None:
            answers[route][status.last_detail or ""] += 1
            since[route] = min(status.failing_since, since.get(route, status.failing_since))
    found = [
        Failure(route=route, count=counted.total(), since=since[route] // 1000, answer=counted.most_common(1)[0][0])
        for route, counted in answers.items()
    ]
    return sorted(found, key=lambda failure: (-failure.count, failure.route))


def traffic(
    routes: Iterable[str],
    schedules: Mapping[str, int],
    failing: Mapping[str, int],
    in_flight: Mapping[str, int],
    recent: Iterable[tuple[str, EndedRun]],
) -> list[Traffic]:
    """For each of the routes, and each target that has schedules."""
    runs: defaultdict[str, list[EndedRun]] = defaultdict(list)
    for destination, row in recent:
        if row.run_id:
            runs[destination].append(row)
    found = []
    for route in sorted({*routes, *schedules}):
        durations = [row.ended_at - row.started_at for row in runs[route] if row.state == "done"]
        found.append(
            Traffic(
                route=route,
                schedules=schedules.get(route, 0),
                failing=failing.get(route, 0),
                in_flight=in_flight.get(route, 0),
                runs=len(runs[route]),
                failed_runs=sum(row.state in TROUBLE for row in runs[route]),
                median_ms=median_low(durations) if durations else None,
                longest_ms=max(durations, default=None),
            )
        )
    return found
