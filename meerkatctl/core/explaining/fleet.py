"""Many schedules summed up by route, or by target: what is failing, and how recent runs went."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from statistics import median_low

from meerkatctl.core.schedules.state import TROUBLE, EndedRun, ScheduleStatus
from meerkatctl.core.wire import Failure, Traffic

Troubled = tuple[str, int, Hashable | None]  # a schedule's name, its key and its likeness
FoldedPosition = tuple[int, str, int]  # minus how many a row stands for, or 0; and its schedule's name and key

_FOLDS_FROM = 3
_STRAY = 10  # one in so many may fail for reasons of their own


def failures(
    failing: Iterable[tuple[str, str | None, ScheduleStatus]], count_others: Callable[[str, str], int]
) -> list[Failure]:
    """From each failing schedule's destination, organisation and status. The route with most comes first.

    `count_others` gives how many of a route's schedules are not an organisation's.
    """
    answers, tenants = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[str | None]](Counter)
    since: dict[str, int] = {}
    for route, tenant_id, status in failing:
        if status.failing_since is not None:
            answers[route][status.last_detail or ""] += 1
            tenants[route][tenant_id] += 1
            since[route] = min(status.failing_since, since.get(route, status.failing_since))
    found = []
    for route, counted in answers.items():
        [(answer, _)], [(tenant_id, own)] = counted.most_common(1), tenants[route].most_common(1)
        failure = Failure(route=route, count=counted.total(), since=since[route] // 1000, answer=answer)
        strays = failure.count - own
        if tenant_id and strays * _STRAY <= own and strays * _STRAY < count_others(route, tenant_id):
            failure.tenant, failure.of_tenant = tenant_id, own
        found.append(failure)
    return sorted(found, key=lambda failure: (-failure.count, failure.route))


def likeness(destination: str, state: str, status: ScheduleStatus) -> Hashable | None:
    """What schedules share that fail alike: their route, and their last answer up to the service's own words."""
    if status.failing_since is None:
        return destination, None  # it is silent
    return (destination, (status.last_detail or "").partition(":")[0]) if state in ("failing", "finished") else None


def folded(troubled: Iterable[Troubled]) -> dict[int, FoldedPosition]:
    """Each schedule's place in a list, by its key. Those that fail alike share the place of the first by name."""
    groups: defaultdict[Hashable, list[tuple[str, int]]] = defaultdict(list)
    for name, key, shared in troubled:
        groups[shared].append((name, key))
    places: dict[int, FoldedPosition] = {}
    for shared, members in groups.items():
        place = (-len(members), *min(members)) if shared and len(members) >= _FOLDS_FROM else None
        places.update((key, place or (0, name, key)) for name, key in members)
    return places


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
