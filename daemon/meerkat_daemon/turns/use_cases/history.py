"""Reading the history of runs."""

from contextlib import suppress

from meerkat_daemon.db.pages import Page, Paging
from meerkat_daemon.ids import place_of_run
from meerkat_daemon.operations.operation import Operation, reads, scans
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.schedules.use_cases import reach
from meerkat_daemon.turns.queries import history, open_runs, outputs
from meerkatctl.core.errors import NotFound
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.schedules.identifiers import ordinal_of, split_row_id
from meerkatctl.core.values.text import quoted
from meerkatctl.core.wire import RunView


@reads
def runs_of(op: Operation, schedule_id: str, wanted: Filter, paging: Paging) -> Page[RunView]:
    return _page(op, wanted, reach.entry(op, schedule_id).key, paging)


@scans
def runs(op: Operation, wanted: Filter, paging: Paging) -> Page[RunView]:
    return _page(op, wanted, None, paging)


@reads
def output(op: Operation, reference: str) -> str:
    row = _find(op, reference)
    content = outputs.read(op.tx, reach.entry(op, row.schedule_id).key, ordinal_of(row.id))
    if content is None:
        raise NotFound(f"{row.id} has kept no output; a listener keeps a failure's, and with --keep-output a success's")
    return content


def _find(op: Operation, reference: str) -> RunView:
    """By a history row's id, or by the identifier that its call carried."""
    schedule_id, ordinal = split_row_id(reference) or ("", 0)
    with suppress(NotFound):
        entry = reach.entry(op, schedule_id)
        if row := history.by_ordinal(op.tx, entry.key, ordinal):
            return views.run_view(schedule_id, entry.name, entry.destination, entry.tenant_id, row)
    key, after = place_of_run(reference) or (0, 0)
    for schedule in reach.among(op, [key]):
        if schedule.find_run(reference):
            raise NotFound(f"the run {reference} has not ended yet; see meerkatctl why {schedule.id}")
        if row := history.by_run_id_after(op.tx, key, after, reference):
            spec = schedule.spec
            return views.run_view(schedule.id, spec.name, spec.destination, spec.tenant_id, row)
    raise NotFound(
        f"there is no history row or run {quoted(reference)}; list the runs to find its id, or restore its schedule"
    )


run = reads(_find)


def _page(op: Operation, wanted: Filter, schedule_key: int | None, paging: Paging) -> Page[RunView]:
    selection = Selection(wanted, op.reach)
    if wanted.open:
        return open_runs.page(op.tx, selection, schedule_key, paging, op.now)
    if wanted.undone:
        return history.page_of_undone(op.tx, selection, schedule_key, paging)
    return history.page(op.tx, selection, schedule_key, paging)
