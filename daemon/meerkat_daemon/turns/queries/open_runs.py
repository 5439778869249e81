"""Reads the runs that have not ended, as rows like the history's."""

import msgspec
from peewee import JOIN, Tuple

from meerkat_daemon.db.pages import Page, Paging, page_of
from meerkat_daemon.db.tables import OpenRuns, Schedules
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries.loading import read_run
from meerkat_daemon.schedules.queries.selection import Selection
from meerkatctl.core.explaining import views
from meerkatctl.core.wire import RunView


def page(tx: Transaction, selection: Selection, key: int | None, paging: Paging, now: int) -> Page[RunView]:
    """By schedule, so that a run keeps its place while others come and go."""
    order = (OpenRuns.schedule_key, OpenRuns.id)
    query = OpenRuns.select(*order, OpenRuns.data, Schedules.id, Schedules.name, Schedules.destination)
    query = query.select_extend(Schedules.tenant_id).join(Schedules, JOIN.CROSS).order_by(*order)
    query = query.where(Schedules.key == OpenRuns.schedule_key, *(it.following for it in selection.indexed_filters()))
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
