"""Reading and acknowledging incidents."""

from msgspec.structs import replace

from meerkat_daemon.alerts.queries import incidents, members
from meerkat_daemon.alerts.queries.incidents import StoredIncident
from meerkat_daemon.alerts.use_cases.findings import affected
from meerkat_daemon.db import nodes
from meerkat_daemon.db.pages import Page, Paging
from meerkat_daemon.db.tables import ANY, Condition
from meerkat_daemon.operations.operation import Operation, reads, scans, writes
from meerkatctl.core.alerting.incidents import DOWNTIME, Affected, Incident
from meerkatctl.core.errors import Conflict, NotFound
from meerkatctl.core.values.text import quoted


def page(op: Operation, paging: Paging, *, with_resolved: bool) -> Page[Incident]:
    return incidents.page(op.tx, paging, _visible(op), with_resolved=with_resolved)


listed = reads(page)


@reads
def get(op: Operation, incident_id: str) -> Incident:
    return _find(op, incident_id).shown


def of_schedule(op: Operation, schedule_key: int) -> list[Incident]:
    return members.incidents_of(op.tx, schedule_key, _visible(op), op.now)


@scans
def schedules_in(op: Operation, incident_id: str, paging: Paging) -> Page[Affected]:
    incident = _find(op, incident_id)
    found = members.page(op.tx, incident, paging)
    if not (found.items or paging.after):  # a route's or the cluster's, which names some
        return Page(incident.shown.schedules, None)
    return Page(affected(op, incident.subject.kind, dict(found.items)), found.more_after)


@writes
def acknowledge(op: Operation, incident_id: str) -> Incident:
    """Ends its reminders, until something new happens. A dead node then counts no longer."""
    incidents.lock(op.tx)
    incident, by = _find(op, incident_id), op.actor.token.name
    if incident.shown.state != "firing":
        raise Conflict(f"{incident_id} is over, so it needs no acknowledgement; see meerkatctl alert incidents")
    incident.progress.acknowledged_by, incident.shown = by, replace(incident.shown, acknowledged_by=by)
    incidents.put(op.tx, incident)
    if incident.subject.kind == "cluster" and not (incident.progress.gap or op.actor.token.is_bounded):
        nodes.acknowledge_the_dead(op.tx, op.now)
    op.audit("incident.ack", (incident_id, f"{incident.subject.alert}: {incident.subject.kind}"))
    return incident.shown


def _find(op: Operation, incident_id: str) -> StoredIncident:
    if (incident := incidents.by_id(op.tx, incident_id, _visible(op))) is None:
        raise NotFound(f"there is no incident {quoted(incident_id)}; see meerkatctl alert incidents")
    return incident


def _visible(op: Operation) -> Condition:
    """An incident is, if the token reaches every schedule that it could ever have named."""
    if not op.actor.token.is_bounded:
        return ANY
    known = incidents.destinations(op.tx) if op.reach.has_whole_routes else []
    own = [each for each in known if each not in ("", DOWNTIME) and op.reach.covers(each)]
    return incidents.on_or_of(own, list(op.visible.alerts))
