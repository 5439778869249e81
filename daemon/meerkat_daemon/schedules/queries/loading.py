"""Loads whole schedules, a batch to a statement. Claims and closes pass through here, so it is plain SQL."""

from collections.abc import Sequence

import msgspec

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import lookup
from meerkat_daemon.schedules.queries.lookup import JOINED
from meerkatctl.core.errors import Invalid
from meerkatctl.core.schedules.checks import check_stored
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.owners import Owner
from meerkatctl.core.schedules.state import OpenRun, Schedule, ScheduleStatus


class Stored(Schedule, kw_only=True, gc=False):
    """A schedule, with what saving it needs to know of the rows that it came from. The defaults are a new one's."""

    key: int
    stored_spec: Spec | None = None
    stored_owner: Owner | None = None
    stored_state: str | None = None  # None while it has no row in `status`, as in the trash
    stored_runs: int = 0
    written_at: int = 0
    stamp: int = 0
    body_size: int = 0  # of a body that is stored apart. The spec has that only if it was asked for

    @property
    def is_from_the_trash(self) -> bool:
        return self.stored_spec is not None and self.stored_state is None


read_spec = msgspec.json.Decoder(Spec).decode
_read_owner = msgspec.json.Decoder(Owner).decode
read_run = msgspec.json.Decoder(OpenRun).decode
read_status = msgspec.json.Decoder(ScheduleStatus).decode


class _Joined(msgspec.Struct, gc=False):
    key: int
    id: str
    created_at: int
    updated_at: int
    created_by: str
    spec: str
    owner: str | None
    body_size: int
    state: str | None
    open_runs: int
    written_at: int
    stamp: int
    fault: str | None
    data: str


COLUMNS = ", ".join(_Joined.__struct_fields__)  # of `status` joined with `schedule`


def read(tx: Transaction, keys: Sequence[int]) -> list[Stored]:
    """In key order, and without large bodies. One that cannot be read is left out, and noted in `tx.faults`."""
    query = f"SELECT {COLUMNS} {JOINED} WHERE schedule_key {tx.dialect.in_keys} ORDER BY schedule_key"
    return decode(tx, tx.of_keys(query, keys))


def with_bodies(tx: Transaction, schedules: list[Stored]) -> list[Stored]:
    """Completes the specs whose bodies are stored apart. Whoever shows or edits a schedule needs that."""
    found = bodies(tx, [each.key for each in schedules if each.body_size])
    for schedule in (each for each in schedules if each.key in found):
        schedule.spec.body = found[schedule.key]
    return schedules


def bodies(tx: Transaction, keys: Sequence[int]) -> dict[int, msgspec.Raw]:
    query = f"SELECT schedule_key, content FROM body WHERE schedule_key {tx.dialect.in_keys}"
    return {key: msgspec.Raw(content.encode()) for key, content in tx.of_keys(query, keys)}


def lock(tx: Transaction, keys: Sequence[int]) -> list[Stored]:
    return read(tx, lookup.lock(tx, keys))


def lock_unless_held(tx: Transaction, keys: Sequence[int]) -> list[Stored]:
    return read(tx, lookup.lock(tx, keys, unless_held=True))


def decode(tx: Transaction, rows: list[Values]) -> list[Stored]:
    """From rows of `COLUMNS`."""
    loaded: dict[int, Stored] = {}
    for values in rows:
        row = _Joined(*values)
        try:
            loaded[row.key] = _schedule(row)
        except (msgspec.DecodeError, Invalid) as error:
            tx.faults[row.key] = error
    query = f"SELECT schedule_key, data FROM open_run WHERE schedule_key {tx.dialect.in_keys}"
    for key, data in tx.of_keys(query, [key for key, schedule in loaded.items() if schedule.stored_runs]):
        try:
            loaded[key].runs.append(read_run(data))
        except msgspec.DecodeError as error:
            tx.faults[key] = error
    return [schedule for key, schedule in loaded.items() if key not in tx.faults]


def _schedule(row: _Joined) -> Stored:
    spec = check_stored(read_spec(row.spec))
    owner = _read_owner(row.owner) if row.owner else None
    schedule = Stored(
        id=row.id,
        spec=spec,
        created_at=row.created_at,
        updated_at=row.updated_at,
        created_by=row.created_by,
        status=read_status(row.data),
        fault=row.fault,
        key=row.key,
        stored_spec=spec,
        stored_state=row.state,
        stored_runs=row.open_runs,
        written_at=row.written_at,
        stamp=row.stamp,
        owner=owner,
        stored_owner=owner,
    )
    schedule.body_size = row.body_size  # with over 15 keywords, Python would build a dict for each call
    return schedule
