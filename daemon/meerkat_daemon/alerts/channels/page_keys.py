"""Makes Apprise's pager plugins open a page under an incident's id, and close it under the same."""

from importlib import import_module
from typing import Any

# By plugin, the attribute that holds a page's key. Left alone, most hash the title, which a resolve does not share.
_KEYS = {
    "firehydrant": "dedup",
    "goalert": "dedup",
    "ilert": "dedup",
    "incidentio": "dedup",
    "jira": "alias",
    "opsgenie": "alias",
    "opsimate": "dedup",
    "pagerduty": "dedup",
    "pagertree": "thirdparty",
    "signl4": "external_id",
    "splunk": "entity_id",
    "squadcast": "dedup",
}
_ALERT_APIS = {"opsgenie": "OPSGENIE_API_LOOKUP", "jira": "JIRA_API_LOOKUP"}


def leaves_pages_open(service: Any) -> bool:
    """Whether it is a pager whose plugin can send neither a key nor a resolve."""
    plugin = _plugin(service)
    return plugin in ("spike", "xmatters") or (plugin == "betterstack" and service.mode == "incident")


def pages_for_a_notice(service: Any) -> bool:
    """Whether a notice must be sent as a page and its resolve. Splunk On-Call has INFO, which opens nothing."""
    return _plugin(service) in _KEYS.keys() - {"splunk"}


def set_key(service: Any, key: str) -> None:
    """After this, a failure opens the page of that key and a success closes it, whatever the URL says."""
    if (plugin := _plugin(service)) not in _KEYS:
        return
    setattr(service, _KEYS[plugin], key)
    service.action = "map"
    if plugin == "signl4":
        service.status = None
    elif plugin == "pagerduty":
        service.overflow_mode = "truncate"  # it refuses a summary of over 1,024 characters
    elif plugin in _ALERT_APIS:
        service.batch_size = service.default_batch_size  # a second request with this alias would page nobody


def closes_by_alias(service: Any) -> bool:
    """These plugins close only what the same instance opened, and by an id that is the request's, not the page's."""
    return _plugin(service) in _ALERT_APIS


def close_by_alias(service: Any, note: str) -> bool:
    module = import_module(type(service).__module__)
    alerts = getattr(module, _ALERT_APIS[_plugin(service)])[service.region_name]
    is_taken, _ = service._fetch(
        module.requests.post,
        f"{alerts}/{service.alias}/close",
        {"source": service.app_desc, "note": note},
        {"identifierType": "alias"},
    )
    return bool(is_taken)


def _plugin(service: Any) -> str:
    return type(service).__module__.removeprefix("apprise.plugins.")
