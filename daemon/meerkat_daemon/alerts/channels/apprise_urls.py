"""Sends a message to an Apprise URL. Everything here blocks, and nothing that it says holds any part of the URL."""

import logging
import re
from typing import TYPE_CHECKING

from meerkatctl.core.alerting import messages
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.messages import TIMEOUT, Receipt
from meerkatctl.core.outcomes import with_status_line

if TYPE_CHECKING:
    from apprise import NotifyBase


def is_usable(url: str) -> bool:
    return _service(url) is not None


def send(url: str, incident: Incident) -> Receipt:
    if (service := _service(url)) is None:
        return Receipt(delivered=False, detail="its secret is not an Apprise URL; set it again")
    from apprise import Apprise, NotifyFormat, NotifyType
    from apprise.plugins.pagerduty import NotifyPagerDuty, PagerDutyAction

    if isinstance(service, NotifyPagerDuty):  # so that the resolve closes what the first message opened
        service.action, service.dedup = PagerDutyAction.MAP, incident.id
    kind = NotifyType.SUCCESS if incident.state == "resolved" else NotifyType.FAILURE
    with Apprise(service).notify(
        incident.text, messages.title(incident), kind, body_format=NotifyFormat.TEXT, timeout=TIMEOUT / 1000
    ) as result:
        if result:
            return Receipt(delivered=True, detail=f"{service.service_name} took it")
        cause = (
            "no answer in time" if result.timeout_count else _cause(" ".join(each.message for each in result.logs()))
        )
        return Receipt(delivered=False, detail=f"{service.service_name}: {cause}")


def _service(url: str) -> "NotifyBase | None":
    from apprise import Apprise  # slow to import, and most daemons never need it

    for library in ("apprise", "urllib3"):  # both can log the URL
        logging.getLogger(library).propagate = False
    return Apprise.instantiate(url)


def _cause(logged: str) -> str:
    """Only these fixed words are passed on, because the library's own may quote the URL."""
    if status := re.search(r"error=([1-5][0-9][0-9])\b", logged):
        return with_status_line(int(status[1]))
    if re.search("connection error", logged, re.IGNORECASE):
        return "no connection, or it was refused or not answered; check the URL's host and login"
    return "it did not take the message; check the URL"
