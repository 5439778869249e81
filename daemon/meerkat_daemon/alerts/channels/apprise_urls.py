"""Sends a message to an Apprise URL. Everything here blocks, and nothing that it says holds any part of the URL."""

import logging
from hashlib import sha256
from typing import Any

from meerkat_daemon.alerts.channels import causes, page_keys
from meerkatctl.core.alerting import messages
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.messages import Receipt
from meerkatctl.core.alerting.resending import TIMEOUT
from meerkatctl.core.values.durations import SECOND


def is_usable(url: str) -> bool:
    return _service(url) is not None


def warnings(url: str) -> list[str]:
    if (service := _service(url)) is None or not page_keys.leaves_pages_open(service):
        return []
    return [
        f"pages on {service.service_name} will not close, because Apprise cannot resolve them, and each message "
        "opens another; close them there, or use a route to its API"
    ]


def send(url: str, incident: Incident, reached: set[str]) -> Receipt:
    """Sends to the recipients that are not in `reached`, and adds those that take it. It may never return."""
    if (service := _service(url)) is None:
        return Receipt(delivered=False, detail="its secret is not an Apprise URL; set it again")
    service.socket_connect_timeout = service.socket_read_timeout = TIMEOUT / SECOND
    page_keys.set_key(service, incident.id)
    _mail_copies_apart(service)
    with causes.logged() as lines:
        if all(_notify(service, incident, kind, reached) for kind in _kinds(service, incident.state)):
            return Receipt(delivered=True, detail=f"{service.service_name} took it")
    return Receipt(delivered=False, detail=f"{service.service_name}: {causes.cause(lines, url)}")


def _service(url: str) -> Any:
    from apprise import Apprise, AppriseAsset  # slow to import, and most daemons never need it

    for library in ("apprise", "urllib3"):  # both can log the URL
        logging.getLogger(library).propagate = False
    return Apprise.instantiate(url, asset=AppriseAsset(http_redirects=False))  # a login page would answer 200


def _kinds(service: Any, state: str) -> list[str]:
    """Apprise's types of notification that tell of this state."""
    if state == "notice":
        return ["failure", "success"] if page_keys.pages_for_a_notice(service) else ["info"]
    return ["success" if state == "resolved" else "failure"]


def _notify(service: Any, incident: Incident, kind: str, reached: set[str]) -> bool:
    """Calls the plugin itself: `Apprise.notify` would use a pool that all channels share, and the exit waits for."""
    from apprise import NotifyFormat

    if kind in reached:
        return True
    if kind == "success" and page_keys.closes_by_alias(service):
        return page_keys.close_by_alias(service, incident.text)
    _track_recipients(service, kind, reached)
    if not service.notify(incident.text, messages.title(incident), kind, body_format=NotifyFormat.TEXT):
        return False
    reached.add(kind)
    return True


def _track_recipients(service: Any, kind: str, reached: set[str]) -> None:
    """Plugins ask before each recipient whether it has the message, but Apprise remembers that only within a call."""

    def digest(key: object, per_message: bool) -> str:
        return sha256(repr((kind, service.url_id(), service._slot(key, per_message))).encode()).hexdigest()[:16]

    service.is_delivered = lambda key, per_message=False: digest(key, per_message) in reached
    service.mark_delivered = lambda key, per_message=False: reached.add(digest(key, per_message))


def _mail_copies_apart(service: Any) -> None:
    """Gives each copy's recipient a mail of their own. One that shared a mail with a refused one would get it again."""
    from apprise.plugins.email import NotifyEmail

    if isinstance(service, NotifyEmail):
        copies = (service.cc | service.bcc) - {address for _, address in service.targets}
        service.targets += [(False, address) for address in sorted(copies)]
        service.cc, service.bcc = set(), set()
