"""Reads a little of very many schedules, a row at a time. One that is damaged is passed over."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from peewee import JOIN, fn

from meerkat_daemon.store import history, search
from meerkat_daemon.store.selection import Selection, is_failing
from meerkat_daemon.store.tables import History, Schedule, Standing
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.explaining.forecast import Armed
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import EndedRun, ScheduleStatus

_read_spec = msgspec.json.Decoder(Spec).decode
_read_status = msgspec.json.Decoder(ScheduleStatus).decode


def armed(tx: Transaction, selection: Selection, until: int) -> Iterator[tuple[int, Armed]]:
    """Those that may make a call by then, each with its key."""
    may_call = (Standing.due_at <= until) | (Standing.resume_at <= until) | (Standing.open_runs > 0)
    query = Schedule.select(
        Schedule.key, Schedule.id, Schedule.destination, Schedule.spec, Standing.data, Standing.open_runs
    ).where(may_call, Standing.fault.is_null())
    for key, schedule_id, destination, spec, status, open_runs in search.narrowed(tx, selection, query):
        with suppress(msgspec.DecodeError):
            yield key, Armed(schedule_id, destination, _read_spec(spec), _read_status(status), open_runs > 0)


def failing(tx: Transaction) -> Iterator[tuple[str, ScheduleStatus]]:
    """Each with its destination."""
    for destination, status in tx.stream(
        Standing.select(Standing.destination, Standing.data).where(is_failing(Standing))
    ):
        with suppress(msgspec.DecodeError):
            yield destination, _read_status(status)


def recent_runs(tx: Transaction, since: int, limit: int) -> Iterator[tuple[str, EndedRun]]:
    """The newest history rows, each with its schedule's destination."""
    query = History.select(Standing.destination, History.data, History.ordinal)
    query = query.join(Standing, JOIN.CROSS).where(Standing.schedule_key == History.schedule_key)
    query = query.where(History.ended_at >= since).order_by(History.ended_at.desc()).limit(limit)
    return ((destination, history.decode(data, ordinal)) for destination, data, ordinal in tx.stream(query))


def mentioning_secret(tx: Transaction, name: str, tenant_id: str | None) -> Iterator[tuple[str, Spec]]:
    """The id and spec of each schedule that may refer to it. No index is kept for so rare a question."""
    place = getattr(fn, tx.dialect.contains)
    query = Schedule.select(Schedule.id, Schedule.spec)
    query = query.where((place(Schedule.spec, f"${name}") > 0) | (place(Schedule.spec, f"${{{name}}}") > 0))
    for schedule_id, spec in tx.stream(query.where(Schedule.tenant_id == tenant_id) if tenant_id else query):
        with suppress(msgspec.DecodeError):
            yield schedule_id, _read_spec(spec)
