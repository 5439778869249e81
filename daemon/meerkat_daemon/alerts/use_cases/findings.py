"""What is wrong at this moment, as each alert sees it. It is all read from what is stored."""

from collections.abc import Iterator
from functools import cached_property

from meerkat_daemon.alerts.queries import watched
from meerkat_daemon.db import nodes
from meerkat_daemon.db.tables import Condition
from meerkat_daemon.operations.operation import Operation
from meerkat_daemon.routes import queries as route_queries
from meerkat_daemon.routes import use_cases as route_use_cases
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.turns.queries import owed, record
from meerkatctl.core.access.reach import EVERYTHING
from meerkatctl.core.alerting.alerts import Alert, filter_of
from meerkatctl.core.alerting.incidents import MAX_NAMED, Affected, Finding, Subject
from meerkatctl.core.routing.breaker import Breaker
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.values.durations import MINUTE, parse_iso, spell
from meerkatctl.core.values.moments import LATEST
from meerkatctl.core.values.text import counted, listed

_OVERDUE_AFTER = 5 * MINUTE


class Findings:
    def __init__(self, op: Operation) -> None:
        self._op, self._tx = op, op.tx
        self._late_since = op.now - _OVERDUE_AFTER

    def of(self, alert: Alert) -> Iterator[tuple[Subject, Finding]]:
        selection = _selection(alert)
        for kind in ("undone", "silent"):
            if kind in alert.on:
                for destination, count in watched.by_destination(self._tx, selection, _condition(alert, kind)).items():
                    yield Subject(alert.name, kind, destination), Finding(count, count)
        for route_id, breaker in self._tripped.items() if "route" in alert.on else ():
            waiting = watched.by_destination(self._tx, selection, watched.owed(route_id, LATEST)).total()
            if waiting or selection.wanted in (Filter(), Filter(route=route_id)):  # its one schedule may be the probe
                yield Subject(alert.name, "route", route_id), Finding(waiting, 1, breaker.detail)
        if "cluster" in alert.on and (found := self._of_the_cluster(selection)):
            yield Subject(alert.name, "cluster", ""), found

    def named(self, alert: Alert, subject: Subject) -> list[Affected]:
        """Some of an incident's schedules."""
        if subject.kind == "cluster":
            conditions = [watched.owed(each, self._late_since) for each in self._late[:MAX_NAMED]]
        elif subject.kind == "route":
            conditions = [watched.owed(subject.destination, LATEST)]
        else:
            conditions = [watched.on(subject.destination, _condition(alert, subject.kind))]
        found = [
            each for condition in conditions for each in watched.some(self._tx, _selection(alert), condition, MAX_NAMED)
        ]
        return [Affected(id=each.id, name=each.spec.name, detail=_detail(each, subject)) for each in found[:MAX_NAMED]]

    def _of_the_cluster(self, selection: Selection) -> Finding | None:
        def count(condition: Condition) -> int:
            return watched.by_destination(self._tx, selection, condition).total()

        faulty, overdue = (
            count(watched.FAULTY),
            sum(count(watched.owed(each, self._late_since)) for each in self._late),
        )
        facts = [f"node {name} was given up for dead" for name in self._dead]
        facts += [f"{counted(faulty, 'schedule')} set aside"] if faulty else []
        facts += [f"{counted(overdue, 'turn')} over five minutes overdue"] if overdue else []
        return (
            Finding(faulty + overdue, len(self._dead) + faulty + bool(overdue), listed(facts, "and")) if facts else None
        )

    @cached_property
    def _tripped(self) -> dict[str, Breaker]:
        states = route_queries.every(self._tx)
        return {key: state.breaker for key, state in states.items() if state.breaker.held_since is not None}

    @cached_property
    def _dead(self) -> list[str]:
        return nodes.dead(self._tx)

    @cached_property
    def _late(self) -> list[str]:
        return owed.late_destinations(self._tx, self._late_since, route_use_cases.making_turns_wait(self._op))


def _selection(alert: Alert) -> Selection:
    return Selection(filter_of(alert.match), EVERYTHING)


def _condition(alert: Alert, kind: str) -> Condition:
    return record.undone_since_success(alert.after) if kind == "undone" else watched.SILENT


def _detail(schedule: Stored, subject: Subject) -> str:
    status, within = schedule.status, schedule.spec.expect_within
    if subject.kind == "silent" and within:
        cause = f"paused by {status.pause.by}" if status.pause else status.last_detail if status.failing_since else None
        return f"no success in {spell(parse_iso(within))}" + (f" ({cause})" if cause else "")
    return status.last_detail or "it has not run yet"
