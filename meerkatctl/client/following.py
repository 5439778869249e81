"""Following runs as they end."""

from collections.abc import Callable, Iterator

from meerkatctl.client.client import Client
from meerkatctl.client.filters import Filters
from meerkatctl.client.patience import Patience
from meerkatctl.core.batches import ReplayBatch
from meerkatctl.core.errors import Conflict
from meerkatctl.core.schedules.identifiers import ordinal_of
from meerkatctl.core.schedules.state import FAILURES
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.wire import MAX_OCCURRENCES, Occurrence, RunView

_MAX_ABSENCE = 60  # seconds that a daemon may be away, as for a restart, while a run is awaited
_OVERLAP = 10  # seconds: nodes' clocks differ, and a row is written a little after its end


class Chain:
    """A requested run, and the further tries at its turn. Make it before the request, so that no row is missed."""

    def __init__(self, client: Client, schedule: ScheduleView, replay_of: str | None = None) -> None:
        self._client, self._schedule = client, schedule
        self._link = ("replay", replay_of) if replay_of else ("manual", None)
        self._seen = max((ordinal_of(row.id) for row in client.runs(schedule.id, limit=1)), default=0)
        self._rows = {replay_of} if replay_of else set[str]()  # of its turn
        self.last: RunView | None = None

    def follow(self, on_row: Callable[[RunView], None], on_progress: Callable[[ScheduleView], None]) -> RunView:
        """Waits for the chain to end, and returns its last row."""
        for attempt in Patience(_MAX_ABSENCE).attempts():
            with attempt:
                if self._has_ended(on_row):
                    break
                on_progress(self._client.get(self._schedule.id))
        assert self.last
        return self.last

    def _has_ended(self, on_row: Callable[[RunView], None]) -> bool:
        # What is pending is read before the history, so a run that ends in between is in one or the other.
        count = MAX_OCCURRENCES if self._schedule.overlap == "allow" else 20
        pending = self._client.occurrences(self._schedule.id, count)
        goes_on = any(map(self._may_be_next, pending))
        for row in reversed(self._client.runs(self._schedule.id, limit=50)):
            if ordinal_of(row.id) > self._seen and self._is_next(row):
                self.last, self._seen, goes_on = row, ordinal_of(row.id), row.state in FAILURES
                self._rows.add(row.id)
                on_row(row)
                if not goes_on:
                    break
        if not goes_on and self.last is None:
            raise Conflict("the request was overtaken before it ran; see meerkatctl runs")
        return not goes_on

    def _is_next(self, row: RunView) -> bool:
        if self.last is not None:
            return row.turn_id == self.last.turn_id
        return (row.cause, row.of_run) == self._link

    def _may_be_next(self, pending: Occurrence) -> bool:
        if self.last is None:
            return (pending.cause, pending.of_run) == self._link
        # Whoever brings the waiting try forward makes it a run-now, which names no row, or a replay.
        return pending.of_run in self._rows or pending.cause == "manual"


def follow_batch(client: Client, batch: ReplayBatch) -> Iterator[ReplayBatch]:
    """Yields the batch as it now stands, again and again until none of its turns is waiting."""
    for attempt in Patience(_MAX_ABSENCE).attempts():
        with attempt:
            batch = client.batch(batch.id)
        yield batch
        if not batch.waiting:
            return


def latest_runs(client: Client, schedule_id: str | None, filters: Filters, limit: int) -> list[RunView]:
    """The open runs and then the ended ones, up to `limit` of each. A filter by state leaves out the open ones."""
    still_open = [] if filters.state else client.open_runs(schedule_id, filters, limit=limit)
    return with_open_runs(still_open, client.runs(schedule_id, filters, limit=limit))


def with_open_runs(still_open: list[RunView], ended: list[RunView]) -> list[RunView]:
    """Joins two lists that were read in this order, so a run that ended in between is in both."""
    have_ended = {row.run_id for row in ended}
    return [row for row in still_open if row.run_id not in have_ended] + ended


class Tail:
    """The runs that end from now on, oldest first."""

    def __init__(self, client: Client, schedule_id: str | None, filters: Filters) -> None:
        self._client, self._schedule_id, self._filters = client, schedule_id, filters
        self._since = max((row.ended_at for row in client.runs(schedule_id, filters, limit=1)), default=0)
        self._seen: set[str] = set()
        self.fresh()

    def fresh(self) -> list[RunView]:
        """Returns the runs that have ended since the last call."""
        rows = self._client.runs(self._schedule_id, self._filters, since=max(self._since - _OVERLAP, 0), limit=None)
        seen, self._seen = self._seen, {row.id for row in rows}
        self._since = max([self._since, *(row.ended_at for row in rows)])
        return [row for row in reversed(rows) if row.id not in seen]

    def follow(self, on_away: Callable[[Exception], None]) -> Iterator[RunView]:
        """Yields each run as it ends, for ever. It reconnects after an outage, and tells `on_away` of each once."""
        for attempt in Patience(on_away=on_away).attempts():
            with attempt, self._client.events() as events:
                attempt.reset()
                yield from self.fresh()
                for _ in events:
                    yield from self.fresh()
