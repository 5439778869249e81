"""Reads the runs that have not ended, as rows like the history's."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from peewee import JOIN, Tuple

from meerkat_daemon.db.pages import Page, Paging, page_of
from meerkat_daemon.db.tables import OpenRuns, Query, Schedules
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries.loading import read_run
from meerkat_daemon.schedules.queries.selection import Selection
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.state import OpenRun
from meerkatctl.core.wire import RunView


def page(tx: Transaction, selection: Selection, key: int | None, paging: Paging, now: int) -> Page[RunView]:
    """By schedule, so that a run keeps its place while others come and go."""
    order = (OpenRuns.schedule_key, OpenRuns.id)
    shown = (OpenRuns.data, Schedules.id, Schedules.name, Schedules.destination, Schedules.tenant_id)
    query = _select(selection, *order, *shown).order_by(*order)
    if key is not None:
        query = query.where(OpenRuns.schedule_key == key)
    if paging.after:
        query = query.where(Tuple(*order) > Tuple(*paging.after))

    def view(
        _key: int, _id: str, data: str, schedule_id: str, name: str, destination: str, tenant_id: str | None
    ) -> RunView | None:
        try:
            return views.open_run_view(schedule_id, name, destination, tenant_id, read_run(data), now)
        except msgspec.DecodeError:  # its schedule is set aside, and status tells of that
            return None

    found = page_of(selection.among(tx, query, paging.rows_to_read), paging, view, width=2)
    return Page([row for row in found.items if row], found.more_after)


def late_turns(tx: Transaction, selection: Selection, since: int, until: int, by: int) -> Iterator[tuple[int, int]]:
    """The schedule's key and the due moment of the rule's turns of that time whose runs left later than `by`."""
    for key, _, run in _read(tx, selection):
        turn, is_late = run.turn, run.started_at - run.turn.leaves_at > by
        if is_late and turn.id is None and since <= turn.due_at <= until and not run.awaits_resend:
            yield key, turn.due_at


def destinations_begun_since(tx: Transaction, selection: Selection, moment: int) -> set[str]:
    return {destination for _, destination, run in _read(tx, selection) if run.started_at >= moment}


def _read(tx: Transaction, selection: Selection) -> Iterator[tuple[int, str, OpenRun]]:
    query = _select(selection, OpenRuns.schedule_key, Schedules.destination, OpenRuns.data)
    for key, destination, data in selection.among(tx, query, None):
        with suppress(msgspec.DecodeError):
            yield key, destination, read_run(data)


def _select(selection: Selection, *columns: Any) -> Query:
    query = OpenRuns.select(*columns).join(Schedules, JOIN.CROSS)
    return query.where(Schedules.key == OpenRuns.schedule_key, *(it.following for it in selection.indexed_filters()))
