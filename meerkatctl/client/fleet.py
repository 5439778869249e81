"""The SDK's requests about all the schedules at once."""

from meerkatctl.client.filters import NO_FILTERS, Filters
from meerkatctl.client.operations import Request, Steps, fetch, operation, path
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values.durations import to_iso
from meerkatctl.core.wire import Failure, ForecastMinute, ListPosition, Traffic


class FleetOperations:
    @operation
    def forecast(self, filters: Filters = NO_FILTERS, *, within: str = "1h") -> Steps[list[ForecastMinute]]:
        """The calls to come, for each minute and route that has any. `within` is at most a day."""
        parameters = [*filters.parameters(), ("within", to_iso(within))]
        return fetch(list[ForecastMinute], Request("either", "GET", "/api/forecast", parameters))

    @operation
    def schedules_due(self, at: int, filters: Filters = NO_FILTERS, *, limit: int = 100) -> Steps[list[ScheduleView]]:
        """The schedules that the forecast counts in one of its minutes, without their bodies."""
        parameters = [*filters.parameters(), ("at", at), ("limit", limit)]
        return fetch(list[ScheduleView], Request("either", "GET", "/api/forecast/schedules", parameters))

    @operation
    def failures(self) -> Steps[list[Failure]]:
        """The failing schedules summed up by route, the route with most first."""
        return fetch(list[Failure], Request("console", "GET", "/api/failures"))

    @operation
    def traffic(self) -> Steps[list[Traffic]]:
        """Each route's schedules and open runs, and its share of the last hour's newest 10,000 runs."""
        return fetch(list[Traffic], Request("console", "GET", "/api/traffic"))

    @operation
    def position(
        self,
        schedule_id: str,
        filters: Filters = NO_FILTERS,
        *,
        sort: str = "name",
        hide_finished_dates: bool = False,
        fold: bool = False,
    ) -> Steps[ListPosition]:
        """Where a schedule stands in the list that `schedules` gives, and how long that is."""
        parameters = [*filters.parameters(), ("sort", sort), ("hideFinishedDates", hide_finished_dates), ("fold", fold)]
        target = path("/api/schedules/{}/position", schedule_id)
        return fetch(ListPosition, Request("either", "GET", target, parameters))
