"""The members of incidents. A schedule has one row for each subject, of the last incident that it was in."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec.structs import astuple
from peewee import SQL, Case, Value, fn

from meerkat_daemon.alerts.queries.incidents import StoredIncident, decode
from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.pages import Page, Paging, page_of
from meerkat_daemon.db.tables import Condition, Incidents, MemberRow, Members, Query, Statuses
from meerkat_daemon.db.transaction import Transaction
from meerkatctl.core.alerting.incidents import Finding, Incident, Subject
from meerkatctl.core.alerting.members import FLAPS_WITHIN, Member
from meerkatctl.core.values.moments import LATEST

_KEY = ("alert", "kind", "destination", "schedule_key")
_OTHERS = MemberRow.__struct_fields__[len(_KEY) :]
_COLUMNS = [getattr(Members, name) for name in ("schedule_key", *_OTHERS)]
_REPLACING = f"""
    ({", ".join(_KEY)}) DO UPDATE SET {", ".join(f"{it} = excluded.{it}" for it in _OTHERS)}
"""


def recent(tx: Transaction, subject: Subject, incident_id: str, keys: Sequence[int], now: int) -> dict[int, Member]:
    """Those of the schedules that are in this incident, or were in an earlier one and may yet flap."""
    is_recent = (Members.incident_id == incident_id) | (Members.stays_until > now - FLAPS_WITHIN)
    query = Members.select(*_COLUMNS).where(_of(subject), tx.is_among(Members.schedule_key, keys), is_recent)
    return dict(_decode(*row) for row in tx.rows(query))


def lacks_this_cause(alert: str, kind: str, cause: Any) -> Condition:
    """For a query on `status`: the schedule is no member now, or its present cause is another.

    Its subqueries give values. Postgres would make joins of `EXISTS`, and plan them for the time before the outage.
    """
    open_one = Incidents.select(Incidents.id).where(_of(Incidents), Incidents.resolved_at.is_null())
    is_its_own = Members.destination == Statuses.destination, Members.schedule_key == Statuses.schedule_key
    last_cause = fn.SUBSTR(Value(",").concat(Members.causes), fn.LENGTH(Members.causes) - fn.LENGTH(cause) + 1)
    its_own = Members.select(last_cause).where(_has_not_left(alert, kind), *is_its_own, Members.incident_id == open_one)
    return fn.COALESCE(its_own, "") != Value(",").concat(cause)


def present(tx: Transaction, alert: str, kind: str, destinations: Collection[str], but: Query | None) -> list[Values]:
    """The destination and the key of each that is a member now, but for those that the query gives."""
    query = Members.select(Members.destination, Members.schedule_key)
    query = query.where(_has_not_left(alert, kind), Members.destination.in_(list(destinations)))
    return tx.rows(query if but is None else query - but)


def write(tx: Transaction, subject: Subject, changed: Mapping[int, Member | None]) -> None:
    """None removes one."""
    if gone := [key for key, member in changed.items() if member is None]:
        tx.run(Members.delete().where(_of(subject), tx.is_among(Members.schedule_key, gone)))
    tx.insert([_row(subject, key, member) for key, member in changed.items() if member], _REPLACING)


def remove_all(tx: Transaction, alert: str) -> None:
    tx.run(Members.delete().where(Members.alert == alert))


def findings(tx: Transaction, now: int) -> tuple[dict[str, Finding], int]:
    """How each open incident's members stand, by its id. Also when the first that was flapping will leave."""
    is_new, stays = Members.news == Incidents.messages, Members.stays_until > now
    cooling = fn.MIN(Case(None, [(stays, Members.stays_until)], LATEST))
    counts = (fn.SUM(Case(None, [(it, 1)], 0)) for it in (is_new | stays, is_new, stays & (Members.is_flapping == 1)))
    query = Incidents.select(Incidents.id, Members.reason, fn.COUNT(SQL("*")), *counts, cooling).join(
        Members, "CROSS JOIN"
    )
    query = query.where(_of(Incidents), Members.incident_id == Incidents.id, Incidents.resolved_at.is_null())
    found, changes_at = dict[str, Finding](), LATEST
    for own_id, reason, total, count, new, flapping, moment in tx.rows(query.group_by(Incidents.id, Members.reason)):
        it, changes_at = found.setdefault(own_id, Finding()), min(changes_at, moment)
        it.count, it.new, it.flapping = it.count + count, it.new + new, it.flapping + flapping
        it.is_wrong, it.has_news = it.count > 0, it.new > 0
        if reason:
            it.departures[reason] = total
    return found, changes_at


def foremost(tx: Transaction, incident: StoredIncident, now: int, limit: int) -> dict[int, Member]:
    """Some that are in it, the new ones first."""
    found, is_new = dict[int, Member](), Members.news == incident.messages
    for condition in (is_new, ~is_new & (Members.stays_until > now)):
        if len(found) < limit:
            query = _in(incident).where(condition).limit(limit - len(found))
            found.update(_decode(*row) for row in tx.rows(query))
    return found


def page(tx: Transaction, incident: StoredIncident, paging: Paging) -> Page[tuple[int, Member]]:
    query = _in(incident).where(Members.schedule_key > paging.after[0]) if paging.after else _in(incident)
    return page_of(tx.rows(query.limit(paging.rows_to_read)), paging, _decode, width=1)


def incidents_of(tx: Transaction, schedule_key: int, visible: Condition, now: int) -> list[Incident]:
    """The open incidents that a schedule is a member of."""
    query = Incidents.select(Incidents.data).join(Members, "CROSS JOIN").where(Incidents.resolved_at.is_null(), visible)
    query = query.where(_of(Incidents), Members.schedule_key == schedule_key, Members.incident_id == Incidents.id)
    return [decode(data) for (data,) in tx.rows(query.where(Members.stays_until > now).order_by(Incidents.key))]


def _in(incident: StoredIncident) -> Any:
    query = Members.select(*_COLUMNS).where(_of(incident.subject), Members.incident_id == incident.shown.id)
    return query.order_by(Members.schedule_key)


def _has_not_left(alert: str, kind: str) -> Condition:
    return (Members.alert == alert) & (Members.kind == kind) & Members.reason.is_null()


def _of(subject: Any) -> Condition:
    """`subject` is one, or a table that has its columns."""
    return (
        (Members.alert == subject.alert) & (Members.kind == subject.kind) & (Members.destination == subject.destination)
    )


def _row(subject: Subject, key: int, it: Member) -> MemberRow:
    values: list[Any] = [*subject, key, *(int(each) if isinstance(each, bool) else each for each in astuple(it))]
    return MemberRow(*values)


def _decode(key: int, *values: Any) -> tuple[int, Member]:
    member = Member(*values)
    member.is_known, member.is_flapping = bool(member.is_known), bool(member.is_flapping)
    return key, member
