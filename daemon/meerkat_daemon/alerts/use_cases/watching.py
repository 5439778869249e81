"""Keeps the incidents true to what is wrong: first their members, and then what is to be told of them.

Every node does this. A write is made only if no other has come since the read that it rests on, so none is made twice.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from meerkat_daemon.alerts.queries import incidents, members, outbox, watched
from meerkat_daemon.alerts.queries.incidents import StoredIncident
from meerkat_daemon.alerts.use_cases.findings import Findings
from meerkat_daemon.alerts.use_cases.membership import Change, Comparison, Seen
from meerkat_daemon.db import marks, mishaps
from meerkat_daemon.db.mishaps import Deletion, Downtime
from meerkat_daemon.ids import new_id
from meerkat_daemon.operations.operation import Actor, Operation, finds, writes
from meerkat_daemon.parts import in_parts
from meerkatctl.core.alerting import messages
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.incidents import (
    DOWNTIME,
    MAX_NAMED,
    OF_MEMBERS,
    Finding,
    Move,
    Progress,
    Subject,
    advanced,
    is_a_notice,
    next_message_at,
    next_move,
)
from meerkatctl.core.values.durations import MINUTE, SECOND
from meerkatctl.core.values.moments import LATEST

# The most that one transaction writes, so that calls go on in between.
_MEMBERS, _INCIDENTS = 4000, 100
# Everything is compared this often, because another node may have stored members from a slightly earlier look.
_TRUSTED_FOR = MINUTE // 2
_CATCHING_UP = 3 * SECOND  # after a downtime, so that what is dropped has been


class Look(NamedTuple):
    has_alerts: bool
    next_at: int | None = None  # when time alone next calls for a decision
    has_found_changes: bool = False


class _Compared(NamedTuple):
    version: int
    changes: list[Change]
    downtimes: list[tuple[Subject, Downtime]]
    mishap_keys: list[int]
    marks: dict[str, int]
    seen: Seen
    next_at: int


class _Decision(NamedTuple):
    incident: StoredIncident
    move: Move | None  # None if it has only opened or changed


class Watch:
    """One node's watch. It remembers only what it need not compare again."""

    def __init__(self, actor: Actor) -> None:
        self._actor, self._seen = actor, Seen()
        self._trusted_until, self._has_found_changes = 0, False

    async def look(self) -> Look:
        actor, now = self._actor, self._actor.resources.now()
        grace = _TRUSTED_FOR if self._has_found_changes else 0  # to compare everything would delay an outage's news
        if not -grace < self._trusted_until - now <= _TRUSTED_FOR:
            self._seen, self._trusted_until = Seen(), now + _TRUSTED_FOR
        if (compared := await _compare(actor, self._seen)) is None:
            return Look(has_alerts=False)
        self._seen = compared.seen if await _store_members(actor, compared) else Seen()
        self._has_found_changes = any(each.members for each in compared.changes)
        version, decisions, next_at = await _decide(actor)
        for count, part in enumerate(in_parts(decisions, _INCIDENTS)):
            if not await _store_decisions(actor, version + count, part):
                break
        next_at = min(next_at, compared.next_at)
        return Look(True, None if next_at == LATEST else next_at, self._has_found_changes)


@finds
def _compare(op: Operation, before: Seen) -> _Compared | None:
    alerts, waiting = op.configuration.alerts.values(), mishaps.waiting(op.tx, _MEMBERS)
    if not (alerts or waiting):
        return None
    comparison = Comparison(op, incidents.all_open(op.tx), before)
    too_soon = {
        key: it for key, it in waiting.items() if isinstance(it, Downtime) and 0 <= op.now - it.until < _CATCHING_UP
    }
    taken = {key: it for key, it in waiting.items() if key not in too_soon}
    deleted = [it for it in taken.values() if isinstance(it, Deletion)]
    changes = [each for alert in alerts for each in (*comparison.changes(alert), *comparison.deletions(alert, deleted))]
    downtimes = [
        (Subject(alert.name, "cluster", DOWNTIME), it)
        for it in taken.values()
        if isinstance(it, Downtime)
        for alert in alerts
        if "cluster" in alert.on
    ]
    next_at = min(
        [watched.next_stuck_at(op.tx, op.now) or LATEST, *(it.until + _CATCHING_UP for it in too_soon.values())]
    )
    version = incidents.version(op.tx)
    return _Compared(version, changes, downtimes, list(taken), comparison.marks, comparison.seen, next_at)


async def _store_members(actor: Actor, compared: _Compared) -> bool:
    """False if another node has come in between."""
    version = compared.version
    for part in _in_bounded_parts(compared.changes):
        if not await _store_changes(actor, version, part):
            return False
        version += 1
    return not (compared.mishap_keys or compared.marks) or await _note_seen(actor, version, compared)


def _in_bounded_parts(changes: Sequence[Change]) -> Iterator[list[Change]]:
    part, size = list[Change](), 0
    for change in changes:
        rest = iter(change.members.items())
        while some := dict(islice(rest, _MEMBERS - size)):
            part.append(change._replace(members=some))
            if (size := size + len(some)) == _MEMBERS or len(part) == _INCIDENTS:
                yield part
                part, size = [], 0
    if part:
        yield part


@writes
def _store_changes(op: Operation, version: int, changes: Sequence[Change]) -> bool:
    if not incidents.lock(op.tx, version):
        return False
    already_open = incidents.open_subjects(op.tx)
    for subject, incident_id, changed in (each for each in changes if each.subject.alert in op.configuration.alerts):
        if subject not in already_open:
            incidents.put(op.tx, _opened(subject, incident_id, op.now))
        members.write(op.tx, subject, changed)
    return True


@writes
def _note_seen(op: Operation, version: int, compared: _Compared) -> bool:
    if not incidents.lock(op.tx, version):
        return False
    for subject, downtime in compared.downtimes:
        incident = incidents.all_open(op.tx).get(subject) or _opened(subject, new_id("inc"), op.now)
        since = incident.progress.gap[0] if incident.progress.gap else downtime.since
        incident.progress.gap = since, downtime.until
        incidents.put(op.tx, incident)
    mishaps.remove(op.tx, compared.mishap_keys)
    for name, moment in compared.marks.items():
        marks.put(op.tx, name, moment)
    return True


def _opened(subject: Subject, incident_id: str, now: int) -> StoredIncident:
    return StoredIncident(subject, 0, Progress(now), messages.just_opened(incident_id, subject, now))


@finds
def _decide(op: Operation) -> tuple[int, list[_Decision], int]:
    """Returns the version that it read, its decisions, and when the next will be due."""
    alerts, stored, findings, now = op.configuration.alerts, incidents.all_open(op.tx), Findings(op), op.now
    wrong = {subject: found for alert in alerts.values() for subject, found in findings.of(alert)}
    of_members, next_at = members.findings(op.tx, now)
    decisions, next_at = [], min(next_at, findings.next_at())
    for subject in dict.fromkeys([*wrong, *stored]):
        old = stored.get(subject) or _opened(subject, new_id("inc"), now)
        if (alert := alerts.get(subject.alert)) is None:
            decisions.append(_Decision(old, "forget"))
            continue
        if subject.kind in OF_MEMBERS:
            found = of_members.get(old.shown.id, Finding())
        else:
            gap = old.progress.gap
            found = findings.of_downtime(alert, *gap) if gap else wrong.get(subject, Finding())
            found.is_wrong, found.has_news = bool(found.causes), not set(found.causes) <= set(old.progress.causes)
        muted_until = op.configuration.muted_until(alert.name, subject.destination, now)
        progress = advanced(old.progress, found, now, is_muted=muted_until is not None)
        new, move = _decision(alert, old, progress, found, findings, now)
        if move or new != old:
            decisions.append(_Decision(new, move))
        if found.is_wrong:
            next_at = min(next_at, muted_until or next_message_at(alert, new.progress, now) or LATEST)
    if any(move in ("tell", "remind") for _, move in decisions):
        next_at = now  # what has been told may thereby be over
    return incidents.version(op.tx), decisions, next_at


def _decision(
    alert: Alert, old: StoredIncident, progress: Progress, found: Finding, findings: Findings, now: int
) -> _Decision:
    move, shown = next_move(alert, progress, found, now), old.shown
    if move == "forget":
        return _Decision(old, move)
    if move == "resolve":
        departures = found.departures
        if old.subject.kind not in OF_MEMBERS:
            if (reason := findings.why_it_ended(alert, old)) is None:
                return _Decision(old, None)
            departures = {reason: 0}
        return _Decision(replace(old, shown=messages.resolved(shown, departures, now)), move)
    if move or progress != old.progress or (shown.count, shown.new) != (found.count, found.new):
        has_only_grown = not move and len(shown.schedules) == MAX_NAMED and found.count > shown.count
        named = shown.schedules if has_only_grown else findings.named(alert, old)
        shown = messages.firing(shown.id, old.subject, found, named, progress, now)
    if move is None:
        return _Decision(replace(old, progress=progress, shown=shown), None)
    told = replace(progress, told_at=now, news_at=None, causes=found.causes)
    return _Decision(StoredIncident(old.subject, old.messages + 1, told, shown), move)


@writes
def _store_decisions(op: Operation, version: int, decisions: Sequence[_Decision]) -> bool:
    if not incidents.lock(op.tx, version):
        return False
    for incident, move in decisions:
        settle(op, incident, move)
    return True


def settle(op: Operation, incident: StoredIncident, move: Move | None) -> None:
    """Stores an incident with the message that its move calls for. The incidents must be locked."""
    if move == "forget":
        incidents.forget(op.tx, incident.subject)
        return
    if move and is_a_notice(incident.subject):
        incident = replace(incident, shown=messages.notice(incident.shown, op.now))
    incidents.put(op.tx, incident, resolved_at=None if incident.shown.state == "firing" else op.now)
    if move:
        outbox.add(op.tx, messages.reminder(incident.shown) if move == "remind" else incident.shown, op.now)
