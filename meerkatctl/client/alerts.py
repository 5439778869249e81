"""The SDK's requests about alerts."""

from meerkatctl.client.operations import Request, Steps, fetch, fetch_pages, operation, path
from meerkatctl.core.alerting.alerts import Alert, AlertView
from meerkatctl.core.alerting.incidents import Affected, Incident
from meerkatctl.core.alerting.messages import Receipt
from meerkatctl.core.alerting.mutes import Mute, MuteRequest

_ONE, _INCIDENT, _MUTES = "/api/alerts/{}", "/api/incidents/{}", "/api/mutes"


class AlertOperations:
    @operation
    def alerts(self) -> Steps[list[AlertView]]:
        """Every alert."""
        return fetch(list[AlertView], Request("console", "GET", "/api/alerts"))

    @operation
    def alert(self, name: str) -> Steps[AlertView]:
        """One alert. Raises `NotFound`."""
        return fetch(AlertView, Request("console", "GET", path(_ONE, name)))

    @operation
    def put_alert(self, alert: Alert) -> Steps[AlertView]:
        """Creates an alert, or replaces the one that has its name."""
        return fetch(AlertView, Request("console", "PUT", path(_ONE, alert.name), body=alert))

    @operation
    def delete_alert(self, name: str) -> Steps[None]:
        """Deletes an alert. Its open incidents are resolved as unwatched."""
        yield Request("console", "DELETE", path(_ONE, name))

    @operation
    def alert_warnings(self, name: str) -> Steps[list[str]]:
        """What an alert's channel cannot do, such as close its pages."""
        return fetch(list[str], Request("console", "GET", path(f"{_ONE}/warnings", name)))

    @operation
    def test_alert(self, name: str) -> Steps[Receipt]:
        """Sends a message now, and says what its channel answered."""
        return fetch(Receipt, Request("console", "POST", path(f"{_ONE}/test", name)))

    @operation
    def incidents(self, *, with_resolved: bool = False, limit: int | None = 100) -> Steps[list[Incident]]:
        """The open incidents, newest first. A limit of None is all."""
        return fetch_pages(list[Incident], Request("console", "GET", "/api/incidents", [("all", with_resolved)]), limit)

    @operation
    def incident(self, incident_id: str) -> Steps[Incident]:
        """One incident, open or over. Raises `NotFound`."""
        return fetch(Incident, Request("console", "GET", path(_INCIDENT, incident_id)))

    @operation
    def incident_schedules(self, incident_id: str, *, limit: int | None = 100) -> Steps[list[Affected]]:
        """The schedules that are or were in an incident, each with why. A limit of None is all."""
        target = path(f"{_INCIDENT}/schedules", incident_id)
        return fetch_pages(list[Affected], Request("console", "GET", target), limit)

    @operation
    def acknowledge(self, incident_id: str) -> Steps[Incident]:
        """Ends an incident's reminders, until something new happens in it. Raises `Conflict` if it is over."""
        return fetch(Incident, Request("console", "POST", path(f"{_INCIDENT}/ack", incident_id)))

    @operation
    def mute(
        self, until: str | float, *, alert: str | None = None, route: str | None = None, note: str | None = None
    ) -> Steps[Mute]:
        """Keeps one alert or all from paging, about one route or all, until a moment within 30 days.

        What is still wrong then is told. It replaces an earlier mute of the same alert and route.
        """
        body = MuteRequest(until=until, alert=alert, route=route, note=note)
        return fetch(Mute, Request("console", "PUT", _MUTES, body=body))

    @operation
    def unmute(self, *, alert: str | None = None, route: str | None = None) -> Steps[list[Mute]]:
        """Ends the mutes that name this alert and this route, or with neither all of them, and returns those."""
        return fetch(list[Mute], Request("console", "DELETE", _MUTES, [("alert", alert), ("route", route)]))
