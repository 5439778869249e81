"""Routes: where calls go, and who may make them."""

import re
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from msgspec.structs import astuple

from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.routing import paths
from meerkatctl.core.routing.headers import canonical, check_headers
from meerkatctl.core.schedules.checks import check_method, check_roles, check_timeout
from meerkatctl.core.values import decoding
from meerkatctl.core.values.text import check_choice, check_count, check_id, check_length, check_line, quoted
from meerkatctl.core.wire import Open, Wire

IdentityMode = Literal["headers", "remote-user", "jwt", "none"]

DEFAULT_MAX_CONCURRENT = 64
MAX_ENTRIES = 200
_HOST = re.compile(r"([A-Za-z0-9_.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(:[0-9]{1,5})?")


class EndpointRule(Wire, kw_only=True, omit_defaults=False):
    method: str = "*"
    path: str
    roles: list[str] = []


class Route(Wire, kw_only=True):
    """A service's address and its rules. The id comes from the request's path."""

    id: str = ""
    upstream: str
    paths: list[str] = []
    methods: list[str] = []
    roles: list[str] = []
    tenants: list[str] = []
    endpoints: list[EndpointRule] = []
    strip_prefix: str | None = None
    set_headers: dict[str, str] = {}
    host: str | None = None
    identity: Open[IdentityMode] = "headers"
    timeout: str | None = None
    max_concurrent: int = DEFAULT_MAX_CONCURRENT
    ca: str | None = None

    def shown(self) -> dict[str, Any]:
        """As the API shows it: with the defaults filled in, and without what has no value."""
        fields = zip(self.__struct_encode_fields__, astuple(self), strict=True)
        return {name: value for name, value in fields if value is not None}


def read_route(route_id: str, fields: decoding.Fields) -> Route:
    route = decoding.read_fields(fields, Route, _CHECKS)
    route.id = own_id(route_id, route.id)
    if route.identity == "jwt" and "authorization" in map(canonical, route.set_headers):
        raise Invalid("setHeaders: Authorization carries the JWT on this route; choose another identity", "setHeaders")
    return route


def own_id(from_path: str, from_body: str) -> str:
    with about("id"):
        if from_body not in ("", from_path):
            raise Invalid(f"the body says {quoted(from_body)} but the path {quoted(from_path)}; leave it out")
        return check_id(from_path)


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
    paths.check_path(parts.path or "/")
    return url


def _check_host(host: str) -> str:
    if not _HOST.fullmatch(host):
        raise Invalid(f"{quoted(host)} is not a host; write it like api.example.com or api.example.com:8443")
    return host


def check_max_concurrent(calls: int) -> int:
    if not 1 <= calls <= 100_000:
        raise Invalid("give a number of calls from 1 to 100,000")
    return calls


def _check_endpoint(rule: EndpointRule) -> EndpointRule:
    method = rule.method if rule.method == "*" else check_method(rule.method)
    return EndpointRule(method=method, path=paths.check_pattern(rule.path), roles=check_roles(rule.roles, MAX_ENTRIES))


def each(check: decoding.Check) -> decoding.Check:
    def check_all(items: list[object]) -> list[object]:
        check_count(len(items), MAX_ENTRIES)
        return [check(item) for item in items]

    return check_all


_CHECKS: decoding.Checks = {
    "upstream": check_upstream,
    "paths": each(paths.check_pattern),
    "methods": each(check_method),
    "roles": lambda names: check_roles(names, MAX_ENTRIES),
    "tenants": each(check_id),
    "endpoints": each(_check_endpoint),
    "stripPrefix": paths.check_plain_path,
    "setHeaders": lambda headers: check_headers(headers, limit=20, allowed=["authorization"]),
    "host": _check_host,
    "identity": lambda mode: check_choice(mode, get_args(IdentityMode)),
    "timeout": check_timeout,
    "maxConcurrent": check_max_concurrent,
    "ca": lambda pem: check_length(pem, 100_000, least=1),
}
