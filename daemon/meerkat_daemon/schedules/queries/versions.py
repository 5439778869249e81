"""The changes that make a schedule's versions."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from meerkat_daemon.db.tables import VersionRow
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.schedules.queries.loading import Stored
from meerkatctl.core.schedules.versions import KEPT, Version

_read_changes = msgspec.json.Decoder(dict[str, tuple[msgspec.Raw, msgspec.Raw]]).decode


def rows_of(schedule: Stored) -> list[VersionRow]:
    """Their numbers count from the schedule's last version."""
    return [
        VersionRow(schedule.key, step, change.at, change.actor, change.action, as_json(change.fields))
        for step, change in enumerate(schedule.changes, 1)
    ]


def add(tx: Transaction, versions: Sequence[VersionRow]) -> None:
    """Their schedules must be locked. One schedule's versions must fall in one part, as an apply's single one does."""
    last = "coalesce((SELECT max(number) FROM schedule_version WHERE schedule_key = given.schedule_key), 1)"
    for part in tx.parts_of(versions):
        numbers, values = tx.select_of([replace(each, changes="") for each in part])
        too_old = f"SELECT schedule_key, {last} + number - {KEPT} FROM ({numbers}) AS given"
        tx.send(f"DELETE FROM schedule_version WHERE (schedule_key, number) IN ({too_old})", *values)
        select, values = tx.select_of(part)
        insert = f"""
            INSERT INTO schedule_version (schedule_key, number, at, actor, action, changes)
            SELECT schedule_key, {last} + number, at, actor, action, changes FROM ({select}) AS given
        """
        tx.send(insert, *values)


def of(tx: Transaction, key: int) -> list[Version]:
    """Newest first, with their values as they were written."""
    query = (
        "SELECT number, at, actor, action, changes FROM schedule_version WHERE schedule_key = ? ORDER BY number DESC"
    )
    found = []
    for number, at, actor, action, changes in tx.sql(query, key):
        found.append(Version(version=number, at=at // 1000, actor=actor, action=action, changes={}))
        with suppress(msgspec.DecodeError):  # a damaged one changed nothing, as far as can be told
            found[-1].changes = _read_changes(changes)
    return found
