"""The SDK's requests about what became of turns."""

from meerkatctl.client.answers import decode
from meerkatctl.client.filters import NO_FILTERS, Filters
from meerkatctl.client.operations import Request, Steps, fetch, operation
from meerkatctl.core.batches import Dismissal, DismissRequest
from meerkatctl.core.values import moments
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.wire import ReportRow


class TurnReport(Wire, kw_only=True):
    """What became of the turns of a window.

    `kept_since` is set, in epoch seconds, if the window reaches past the retention: earlier turns may be missing.
    """

    rows: list[ReportRow]
    kept_since: int | None = None


class TurnOperations:
    @operation
    def turn_report(
        self,
        filters: Filters = NO_FILTERS,
        *,
        since: str | float,
        until: str | float | None = None,
        by: str = "schedule",
        schedule_id: str | None = None,
    ) -> Steps[TurnReport]:
        """Counts, by outcome, the turns that were due from `since` to `until`, or to now.

        `by` is `schedule`, `route`, `tenant`, `meta.KEY`, `hour`, `day` or `route,hour`. Hours and days are in UTC.
        """
        parameters = [*filters.parameters(), ("schedule", schedule_id), ("since", since), ("until", until), ("by", by)]
        response = yield Request("either", "GET", "/api/report", parameters)
        rows, kept_since = decode(response, list[ReportRow]), response.headers.get("Meerkat-Kept-Since")
        return TurnReport(rows=rows, kept_since=moments.parse(kept_since) // 1000 if kept_since else None)

    @operation
    def dismiss(
        self,
        request: DismissRequest,
        filters: Filters = NO_FILTERS,
        *,
        schedule_id: str | None = None,
        everything: bool = False,
    ) -> Steps[Dismissal]:
        """Says that undone or unknown turns need nothing more: of one schedule, of the matches, or of some rows.

        With none of these it needs `everything`. A dismissed turn can still be replayed by its row.
        """
        parameters = [*filters.parameters(), ("schedule", schedule_id), ("all", everything)]
        return fetch(Dismissal, Request("either", "POST", "/api/runs/dismiss", parameters, request))
