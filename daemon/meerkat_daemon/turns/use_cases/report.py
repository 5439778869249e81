"""The report: what became of the turns of a window. It is read from one snapshot, so no turn counts twice."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from meerkat_daemon.db.tables import LIVE, TRASHED
from meerkat_daemon.operations.operation import Operation, scans
from meerkat_daemon.schedules.queries import loading, trash
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.turns.queries import record, report
from meerkat_daemon.turns.queries.record import TurnKey
from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Invalid
from meerkatctl.core.explaining.report import Tally
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.schedules.record import Turns
from meerkatctl.core.values.moments import LATEST, end_of_second
from meerkatctl.core.wire import ReportRow


class Reported(NamedTuple):
    rows: list[ReportRow]
    kept_since: int | None  # if the window begins before that


@scans
def sum_up(op: Operation, wanted: Filter, by: str) -> Reported:
    if wanted.since is None:
        raise Invalid("since: it is required; give the earliest due moment, such as 2030-01-31T00:00:00Z", "since")
    if wanted.until is not None and wanted.until < wanted.since:
        raise Invalid("until: it is before since; give a later moment", "until")
    tx, since, until = op.tx, wanted.since, LATEST if wanted.until is None else end_of_second(wanted.until)
    tally = Tally(by, since, until)
    for source in (LIVE,) if report.is_trash_empty(tx) else (LIVE, TRASHED):
        selection = Selection(replace(wanted, since=None, until=None), op.reach, source)
        for alike in report.recorded(tx, selection, by, since, until):
            tally.add_alike(alike)
        for label, outcome, *row in report.recorded_together(tx, selection, by, since, until):
            _, entry = record.decode(tuple(row))
            entry.outcome = outcome
            tally.add(label, entry)
        for label, _, due_at in report.backfilled(tx, selection, by, since, until):
            tally.add(label, Turns(due_at, due_at, "owed"))
        for label, entry in _in_hand(op, selection, by, until):
            tally.add(label, entry)
    kept_since = op.configuration.kept_since(op.now)
    return Reported(tally.rows(), kept_since if since < kept_since else None)


def _in_hand(op: Operation, selection: Selection, by: str, until: int) -> Iterator[tuple[str, Turns]]:
    """The turns that are owed or open. One that is done and is being done again stays done."""
    owing, now = report.owing(op.tx, selection, by, min(until, end_of_second(op.now))), op.now
    while labels := dict[int, str](islice(owing, 1000)):
        if selection.source is LIVE:
            schedules = [(each, now) for each in loading.read(op.tx, list(labels))]
        else:  # nothing falls due in the trash
            schedules = [(each.schedule, each.at) for each in trash.read(op.tx, list(labels))]
        found = [
            (TurnKey(it.key, entry.due_at), entry)
            for it, by_then in schedules
            for entry in lifecycle.in_hand(it, by_then)
        ]
        with_history = {each.key for each, _ in schedules if each.status.rows}
        recorded = record.look_up(op.tx, [key for key, _ in found if key.schedule_key in with_history])
        for key, entry in found:
            if not (key in recorded and recorded[key].turns.outcome == "done"):
                yield labels[key.schedule_key], entry
