"""The SDK's requests about runs."""

from meerkatctl.client.filters import NO_FILTERS, Filters
from meerkatctl.client.operations import Request, Steps, fetch, fetch_pages, operation, path
from meerkatctl.client.patience import Patience
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.wire import Report, RunRequest, RunView

_ONE = "/api/schedules/{}"


class RunOperations:
    @operation
    def run(self, schedule_id: str, *, replay_of: str | None = None, again: bool = False) -> Steps[ScheduleView]:
        """Sends the turn that is owed, or else a new one. Given a history row's id, it sends that row's turn again.

        A replayed turn keeps its identifier unless it is done. With `again` it gets a new one in any case.
        """
        body = RunRequest(replay_of=replay_of, again=again)
        return fetch(ScheduleView, Request("either", "POST", path(f"{_ONE}/run", schedule_id), body=body))

    @operation
    def cancel(self, schedule_id: str) -> Steps[None]:
        """Ends the open runs as cancelled. Raises `Conflict` if there is none."""
        yield Request("either", "DELETE", path(f"{_ONE}/run", schedule_id))

    @operation
    def report(self, schedule_id: str, report: Report, *, patience: float = 60) -> Steps[None]:
        """Reports on work that was accepted with a 202. Raises `RunClosed` when the job should stop.

        While the daemon is away it tries again, for about `patience` seconds.
        """
        yield Request("internal", "PATCH", path(f"{_ONE}/run", schedule_id), body=report, patience=Patience(patience))

    @operation
    def runs(
        self,
        schedule_id: str | None = None,
        filters: Filters = NO_FILTERS,
        *,
        since: str | float | None = None,
        until: str | float | None = None,
        undone: bool = False,
        limit: int | None = 100,
    ) -> Steps[list[RunView]]:
        """Ended runs, newest first, of one schedule or of all. `state` is the run's. A limit of None is all.

        With `undone`, only the last row of each undone turn, and `since` and `until` are on when that was due.
        """
        target = path(f"{_ONE}/runs", schedule_id) if schedule_id else "/api/runs"
        parameters = [*filters.parameters(), ("since", since), ("until", until), ("undone", undone or None)]
        return fetch_pages(list[RunView], Request("either", "GET", target, parameters), limit)

    @operation
    def open_runs(
        self, schedule_id: str | None = None, filters: Filters = NO_FILTERS, *, limit: int | None = 100
    ) -> Steps[list[RunView]]:
        """The runs that have not ended, of one schedule or of all, newest first. A limit of None is all."""
        target = path(f"{_ONE}/runs", schedule_id) if schedule_id else "/api/runs"
        request = Request("either", "GET", target, [*filters.parameters(), ("open", True)])
        rows = yield from fetch_pages(list[RunView], request, limit)
        return sorted(rows, key=lambda row: -row.started_at)

    @operation
    def get_run(self, row_id: str) -> Steps[RunView]:
        """One history row, by its id or by the `Meerkat-Job-Run` of its call. Raises `NotFound`."""
        return fetch(RunView, Request("either", "GET", path("/api/runs/{}", row_id)))

    @operation
    def run_output(self, row_id: str) -> Steps[str]:
        """The kept output of a run, named as for `get_run`. Raises `NotFound` unless its row `has_output`."""
        response = yield Request("either", "GET", path("/api/runs/{}/output", row_id))
        return response.text
