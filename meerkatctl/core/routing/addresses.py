"""The addresses that a route may have."""

import re
from urllib.parse import urlsplit

from meerkatctl.core.errors import Invalid
from meerkatctl.core.routing.paths import check_path
from meerkatctl.core.values.text import check_line, quoted

_HOST = re.compile(r"([A-Za-z0-9_.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(:[0-9]{1,5})?")


def check_upstream(url: str) -> str:
    check_line(url, 2000)
    if "@" in url:
        raise Invalid("it holds a user or a password; keep credentials in the vault and send them with setHeaders")
    unusable = Invalid(f"{quoted(url)} is not an http or https URL; write it like http://127.0.0.1:8000/base")
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not _HOST.fullmatch(parts.netloc) or parts.port == 0 or " " in url:
            raise unusable
    except ValueError:
        raise unusable from None
    if "?" in url or "#" in url:
        raise Invalid("the schedule's path is appended to it, so it cannot have a query or a fragment")
    check_path(parts.path or "/")
    return url


def check_host(host: str) -> str:
    if not _HOST.fullmatch(host):
        raise Invalid(f"{quoted(host)} is not a host; write it like api.example.com or api.example.com:8443")
    return host
