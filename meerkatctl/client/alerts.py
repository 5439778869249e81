"""The SDK's requests about alerts."""

from meerkatctl.client.operations import Request, Steps, fetch, fetch_pages, operation, path
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.messages import Receipt

_ONE = "/api/alerts/{}"


class AlertOperations:
    @operation
    def alerts(self) -> Steps[list[Alert]]:
        """Every alert."""
        return fetch(list[Alert], Request("console", "GET", "/api/alerts"))

    @operation
    def alert(self, name: str) -> Steps[Alert]:
        """One alert. Raises `NotFound`."""
        return fetch(Alert, Request("console", "GET", path(_ONE, name)))

    @operation
    def put_alert(self, alert: Alert) -> Steps[Alert]:
        """Creates an alert, or replaces the one that has its name."""
        return fetch(Alert, Request("console", "PUT", path(_ONE, alert.name), body=alert))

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
