"""Reads across very many schedules. One that is damaged is passed over."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from peewee import JOIN, SQL

from meerkat_daemon.db.tables import Condition, History, Schedules, Statuses
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import loading, search
from meerkat_daemon.schedules.queries.loading import Stored, read_spec, read_status
from meerkat_daemon.schedules.queries.selection import Selection, is_failing
from meerkat_daemon.schedules.queries.tally import Reached
from meerkat_daemon.turns.queries import history
from meerkatctl.core.explaining.forecast import Armed
from meerkatctl.core.schedules.state import EndedRun, ScheduleStatus


def armed(tx: Transaction, selection: Selection, until: int) -> Iterator[tuple[int, Armed]]:
    """Those that may make a call by then, each with its key."""
    may_call = (Statuses.due_at <= until) | (Statuses.timer_at <= until) | (Statuses.open_runs > 0)
    query = Schedules.select(
        Schedules.key, Schedules.id, Schedules.destination, Schedules.spec, Statuses.data, Statuses.open_runs
    ).where(may_call, Statuses.fault.is_null())
    for key, schedule_id, destination, spec, status, open_runs in search.narrowed(tx, selection, query):
        with suppress(msgspec.DecodeError):
            yield key, Armed(schedule_id, destination, read_spec(spec), read_status(status), open_runs > 0)


def failing(tx: Transaction, within: Condition) -> Iterator[tuple[str, str | None, ScheduleStatus]]:
    """Each with its destination and its organisation."""
    query = Statuses.select(Statuses.destination, Schedules.tenant_id, Statuses.data).join(Schedules, JOIN.CROSS)
    for destination, tenant_id, status in tx.stream(
        query.where(Schedules.key == Statuses.schedule_key, is_failing(Statuses), within)
    ):
        with suppress(msgspec.DecodeError):
            yield destination, tenant_id, read_status(status)


def recent_runs(tx: Transaction, within: Condition, since: int, limit: int) -> Iterator[tuple[str, EndedRun]]:
    """The newest history rows, each with its schedule's destination."""
    query = History.select(Statuses.destination, History.data, History.ordinal)
    query = query.join(Statuses, JOIN.CROSS).where(Statuses.schedule_key == History.schedule_key)
    query = query.where(History.ended_at >= since, within).order_by(History.ended_at.desc()).limit(limit)
    return ((destination, history.decode(data, ordinal)) for destination, data, ordinal in tx.stream(query))


def expecting(tx: Transaction, reached: Reached, limit: int) -> list[Stored]:
    """Schedules that have `expectWithin` and are not finished."""
    query = Schedules.select(Schedules.key).join(Statuses, JOIN.CROSS).where(Statuses.schedule_key == Schedules.key)
    query = query.where(Schedules.expects_success == SQL("1"), Statuses.state != "finished", *reached.of_schedule())
    query = query.where(reached.of_destination())
    return loading.read(tx, [key for (key,) in tx.rows(query.limit(limit))])
