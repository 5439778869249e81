"""What is wrong with routes and with the cluster, and how the schedules of an incident are named."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import compress

from meerkat_daemon.alerts.queries import members, watched
from meerkat_daemon.alerts.queries.incidents import StoredIncident
from meerkat_daemon.alerts.use_cases.membership import selection_of
from meerkat_daemon.db import faults, nodes
from meerkat_daemon.db.tables import Condition
from meerkat_daemon.operations.operation import Operation
from meerkat_daemon.routes import queries as route_queries
from meerkat_daemon.routes import use_cases as route_use_cases
from meerkat_daemon.schedules.queries import counts, loading, trash
from meerkat_daemon.turns.queries import open_runs, owed, past_turns
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.incidents import (
    BACKLOG_AFTER,
    MAX_NAMED,
    OF_MEMBERS,
    OVERDUE_AFTER,
    Affected,
    Finding,
    Subject,
)
from meerkatctl.core.alerting.members import Member, Reason
from meerkatctl.core.alerting.messages import detail_of
from meerkatctl.core.routing import holds
from meerkatctl.core.routing.breaker import Breaker
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.schedules.record import UNSETTLED
from meerkatctl.core.targets.destinations import is_route
from meerkatctl.core.values.durations import SECOND
from meerkatctl.core.values.moments import LATEST
from meerkatctl.core.values.text import counted, listed


class Findings:
    """For the kinds that have no members. It is all read from what is stored."""

    def __init__(self, op: Operation) -> None:
        self._op, self._tx, self._now = op, op.tx, op.now

    def of(self, alert: Alert) -> Iterator[tuple[Subject, Finding]]:
        if "route" in alert.on:
            yield from self._of_held_routes(alert)
        if "backlog" in alert.on:
            yield from self._of_backlogs(alert)
        if "cluster" in alert.on and (found := self._of_the_cluster(alert)).causes:
            yield Subject(alert.name, "cluster", ""), found

    def of_downtime(self, alert: Alert, since: int, until: int) -> Finding:
        """What became of the turns that fell due while no node could fire. One that is still owed is late."""
        selection, keys, dropped = selection_of(alert), set[int](), 0
        late = set(open_runs.late_turns(self._tx, selection, since, until, by=SECOND))  # not in the record yet
        for key, entry in past_turns.of_the_rule(self._tx, selection, since, until, with_owed=True):
            if entry.outcome in UNSETTLED and not entry.runs:
                dropped += entry.count
                keys.add(key)
            if (entry.late or 0) > SECOND:
                late.add((key, entry.due_at))
        keys.update(key for key, _ in late)
        unheld = [each for each in self._late(until) if not _hold_on(self._op, each, since)]
        waiting = self._count_owed(alert, since - 1)
        waiting += self._count(alert, *(watched.owed_between(each, since, until) for each in unheld))
        facts = f"{counted(len(late) + waiting, 'turn')} late, and {dropped:,} dropped"
        return Finding(len(keys) + waiting, facts=facts, causes=["down"] if keys or waiting else [])

    def why_it_ended(self, alert: Alert, incident: StoredIncident) -> Reason | None:
        """None while the calls are in flight that will show it."""
        (_, kind, destination), progress = incident.subject, incident.progress
        if kind not in alert.on:
            return "unwatched"
        # Work that was accepted before the trouble shows nothing, but a retry in flight may have been the trouble.
        begun = progress.opened_at - (BACKLOG_AFTER if "retried" in progress.causes else 0)
        has_succeeded = partial(watched.has_succeeded, self._tx, since=progress.opened_at, begun_since=begun)
        may_show_it = partial(open_runs.destinations_begun_since, self._tx, selection_of(alert), begun)
        if kind == "cluster":
            is_unproven = "overdue" in progress.causes and not has_succeeded(None)
            if is_unproven and not self._late(self._now - OVERDUE_AFTER) and may_show_it():
                return None
            return (
                "dismissed" if is_unproven or nodes.has_acknowledged_dead(self._tx, progress.opened_at) else "recovered"
            )
        if destination in (self._tripped if kind == "route" else self._backlogs):
            return "unwatched"
        if kind == "backlog" and self._count(alert, watched.owed_while_paused(destination, self._now - BACKLOG_AFTER)):
            return "dismissed"
        if has_succeeded(destination):
            return "recovered"
        if destination in may_show_it():
            return None
        is_gone = is_route(destination) and destination not in self._op.configuration.routes
        return "deleted" if is_gone or not counts.on_route(self._tx, destination) else "dismissed"

    def next_at(self) -> int:
        """When turns that are owed now will next have waited too long."""
        moments = [due_at + wait for due_at in self._earliest.values() for wait in (OVERDUE_AFTER, BACKLOG_AFTER)]
        if retried_since := watched.first_retried_after(self._tx, self._now - BACKLOG_AFTER):
            moments.append(retried_since + BACKLOG_AFTER)
        return min((moment for moment in moments if moment > self._now), default=LATEST)

    def named(self, alert: Alert, incident: StoredIncident) -> list[Affected]:
        """Some of an incident's schedules."""
        _, kind, destination = incident.subject
        if kind in OF_MEMBERS:
            return affected(self._op, kind, members.foremost(self._tx, incident, self._now, MAX_NAMED))
        if kind == "backlog":
            conditions = list(watched.each_once(self._backlogs.get(destination, {}).values()))
        elif kind == "cluster":
            late = self._late(self._now - OVERDUE_AFTER, for_no_reason=True)
            conditions = [watched.owed_to(each, self._now) for each in late[:MAX_NAMED]]
        else:
            conditions = [watched.owed_to(destination, self._now)]
        found = [it for each in conditions for it in watched.some(self._tx, selection_of(alert), each, MAX_NAMED)]
        return [Affected(id=it.id, name=it.spec.name, detail="its turn is waiting") for it in found[:MAX_NAMED]]

    def _of_held_routes(self, alert: Alert) -> Iterator[tuple[Subject, Finding]]:
        for route_id, breaker in self._tripped.items():
            # The only turn that an alert watches may be out as the breaker's probe.
            waiting = self._count(alert, watched.owed_to(route_id, LATEST), watched.only_calling(route_id))
            if waiting or selection_of(alert).wanted in (Filter(), Filter(route=route_id)):
                yield Subject(alert.name, "route", route_id), Finding(waiting, facts=breaker.detail, causes=["held"])

    def _of_backlogs(self, alert: Alert) -> Iterator[tuple[Subject, Finding]]:
        for destination, by_cause in self._backlogs.items():
            found = [self._count(alert, each) for each in watched.each_once(by_cause.values())]
            if causes := list(compress(by_cause, found)):
                facts = f"{counted(sum(found), 'schedule')}, {self._why_it_waits(destination, causes)}"
                yield Subject(alert.name, "backlog", destination), Finding(sum(found), facts=facts, causes=causes)

    def _of_the_cluster(self, alert: Alert) -> Finding:
        faulty = self._count(alert, faults.IS_SET_ASIDE)
        overdue = self._count_owed(alert, self._now - OVERDUE_AFTER)
        facts = [f"node {name} was given up for dead" for name in self._dead]
        causes = [*facts, *(each.id for each in faults.listed(self._tx) if faulty), *(["overdue"] if overdue else [])]
        facts += [f"{counted(faulty, 'schedule')} set aside"] if faulty else []
        facts += [f"{counted(overdue, 'turn')} over five minutes overdue"] if overdue else []
        return Finding(faulty + overdue, facts=listed(facts, "and") if facts else "", causes=causes)

    def _why_it_waits(self, destination: str, causes: list[str]) -> str:
        if hold := _hold_on(self._op, destination, self._now):
            return f"behind the hold of {hold.by}" + (f" ({hold.note})" if hold.note else "")
        if destination in self._tripped:
            return "behind its breaker"
        if is_route(destination) and route_queries.of(self._tx, destination).asked.is_in_force(self._now):
            return "behind the wait that its service asked for"
        if causes == ["retried"]:
            return "with a turn that is still retried or deferred"
        return "behind its rate or its other calls" if is_route(destination) else "with no worker that has room"

    def _count(self, alert: Alert, *conditions: Condition) -> int:
        return sum(watched.by_destination(self._tx, selection_of(alert), each).total() for each in conditions)

    def _count_owed(self, alert: Alert, since: int) -> int:
        """How many schedules have owed a call since then, for no reason."""
        late = self._late(since, for_no_reason=True)
        return self._count(alert, *(watched.owed_to(each, since) for each in late))

    def _late(self, since: int, *, for_no_reason: bool = False) -> list[str]:
        """The destinations that have owed a turn since then. A hold, a rate and a breaker are reasons."""
        late = [destination for destination, due_at in self._earliest.items() if due_at <= since]
        excused = route_use_cases.making_turns_wait(self._op) if late and for_no_reason else ()
        return [destination for destination in late if destination not in excused]

    @cached_property
    def _backlogs(self) -> dict[str, dict[str, Condition]]:
        """The schedules that have waited too long, by destination and cause. A batch may be slow, unless it is held."""
        since, found = self._now - BACKLOG_AFTER, dict[str, dict[str, Condition]]()
        for each in watched.retried_destinations(self._tx, since):
            found.setdefault(each, {})["retried"] = watched.retried_on(each, since)
        for each in self._late(since):
            found.setdefault(each, {})["owed"] = watched.owed_to(each, since)
        in_batches = watched.batch_destinations(self._tx, since)
        held = route_use_cases.holds_by_route(self._op) if in_batches else {}
        for each in in_batches:
            if each in held and holds.is_in_force(held[each], self._now):
                found.setdefault(each, {})["batch"] = watched.owed_by_a_batch(each, since)
        return found

    @cached_property
    def _earliest(self) -> dict[str, int]:
        return owed.everything(self._tx).due_at

    @cached_property
    def _tripped(self) -> dict[str, Breaker]:
        states = route_queries.every(self._tx)
        return {key: state.breaker for key, state in states.items() if state.breaker.held_since is not None}

    @cached_property
    def _dead(self) -> list[str]:
        return nodes.dead(self._tx)


def affected(op: Operation, kind: str, chosen: Mapping[int, Member]) -> list[Affected]:
    """Members as people are shown them. One that has been purged since it joined has no name left."""
    schedules = {each.key: each for each in loading.read(op.tx, list(chosen))}
    if missing := [key for key, member in chosen.items() if key not in schedules and not member.label]:
        schedules |= {each.schedule.key: each.schedule for each in trash.read(op.tx, missing)}
    found = []
    for key, member in chosen.items():
        if member.label:
            own_id, name = member.label.split(" ", 1)
            found.append(Affected(id=own_id, name=name, detail=member.causes))
        elif it := schedules.get(key):
            detail = detail_of(kind, it, member, _hold_on(op, it.spec.destination, op.now), op.now)
            found.append(Affected(id=it.id, name=it.spec.name, detail=detail))
    return found


def _hold_on(op: Operation, destination: str, moment: int) -> Hold | None:
    hold = op.configuration.holds.get(destination)
    return hold if hold and holds.is_in_force(hold, moment) else None
