"""Keeps the incidents true to what is wrong, and stores their messages.

Every node does this. A decision is written only if the incidents are still as it found them, so none is made twice.
"""

from itertools import islice
from typing import NamedTuple

from meerkat_daemon.alerts.queries import incidents, outbox
from meerkat_daemon.alerts.queries.incidents import OpenIncident, Snapshot
from meerkat_daemon.alerts.use_cases.findings import Findings
from meerkat_daemon.ids import new_id
from meerkat_daemon.operations.operation import Actor, Operation, finds, writes
from meerkatctl.core.alerting import messages
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.incidents import Finding, Move, Progress, Subject, next_move

_MAX_DECISIONS = 50  # to a transaction, so that calls go on in between. The others are made in the next round


class _Decision(NamedTuple):
    subject: Subject
    incident: OpenIncident
    move: Move | None  # None if it has only opened or changed


async def watch(actor: Actor) -> bool:
    """Returns whether there is any alert."""
    has_alerts, seen, decisions = await _decide(actor)
    if decisions:
        await _write(actor, seen, decisions)
    return has_alerts


@finds
def _decide(op: Operation) -> tuple[bool, Snapshot, list[_Decision]]:
    alerts, seen, findings = op.configuration.alerts, incidents.snapshot(op.tx), Findings(op)
    wrong = {subject: found for alert in alerts.values() for subject, found in findings.of(alert)}
    decisions = (
        _decision(op, alerts[subject.alert], subject, seen.open.get(subject), wrong.get(subject), findings)
        for subject in dict.fromkeys([*wrong, *seen.open])
        if subject.alert in alerts
    )
    return bool(alerts), seen, list(islice(filter(None, decisions), _MAX_DECISIONS))


def _decision(
    op: Operation,
    alert: Alert,
    subject: Subject,
    stored: OpenIncident | None,
    found: Finding | None,
    findings: Findings,
) -> _Decision | None:
    progress = stored.progress if stored else Progress(op.now)
    move = next_move(alert, progress, found, op.now)
    if found is None:
        assert stored
        return _Decision(subject, stored._replace(shown=messages.resolved(stored.shown, op.now)), move)
    if stored and not move and (stored.size, stored.shown.count) == (found.size, found.schedules):
        return None
    incident_id = stored.shown.id if stored else new_id("inc")
    shown = messages.firing(incident_id, subject, found, findings.named(alert, subject), progress.opened_at, op.now)
    if move == "tell":
        progress = progress._replace(told_at=op.now, told_size=found.size)
    return _Decision(subject, OpenIncident(progress, found.size, shown), move)


@writes
def _write(op: Operation, seen: Snapshot, decisions: list[_Decision]) -> None:
    incidents.lock(op.tx)
    if incidents.snapshot(op.tx) != seen:
        return
    for subject, incident, move in (each for each in decisions if each.subject.alert in op.configuration.alerts):
        if move == "forget":
            incidents.forget(op.tx, subject)
            continue
        incidents.put(op.tx, subject, incident, resolved_at=op.now if move == "resolve" else None)
        if move:
            outbox.add(op.tx, incident.shown, op.now)
