"""Builds a manifest from jobs, with the routes that they need. A credential never gets into it."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import msgspec

from meerkatctl.core.errors import Invalid, Malformed, Refusal
from meerkatctl.core.routing.calls import MAX_TIMEOUT
from meerkatctl.core.routing.routes import read_route
from meerkatctl.core.schedules.body import json_body
from meerkatctl.core.schedules.checks import read_schedule
from meerkatctl.core.schedules.overlay import Payload
from meerkatctl.core.values import decoding, durations
from meerkatctl.core.values.text import shorten
from meerkatctl.manifests.importing.requests import Request, read_request
from meerkatctl.manifests.importing.shell import OPEN, UNRESOLVED, is_credential

_SET_BY_THE_DAEMON = ("content-length", "connection")


@dataclass
class Conversion:
    """`remarks` has a line for each entry that was left out, and for each thing still to be done."""

    routes: list[Payload] = field(default_factory=list)
    schedules: list[Payload] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    left_out: int = 0
    _taken: Counter[str] = field(default_factory=Counter)
    _route_ids: dict[tuple[str, ...], str] = field(default_factory=dict)
    _secret_names: dict[tuple[str, ...], str] = field(default_factory=dict)

    def add(self, where: str, fields: Payload, command: Callable[[], list[str]]) -> None:
        """`fields` holds the timing, and the name if the source has one."""
        try:
            self._add(where, fields, read_request(command()))
        except Refusal as refusal:
            self.leave_out(where, refusal.message)

    def leave_out(self, where: str, reason: str) -> None:
        self.left_out += 1
        self.remarks.append(f"{where}: left out: {reason}")

    def document(self, scope: dict[str, str]) -> dict[str, Any]:
        return {"scope": scope, "route": self.routes, "schedule": self.schedules}

    def _add(self, where: str, fields: Payload, request: Request) -> None:
        upstream, path, login = _split(request.url)
        headers = {name: value for name, value in request.headers.items() if name.lower() not in _SET_BY_THE_DAEMON}
        content_type, host, authorization = (_pop(headers, name) for name in ("content-type", "host", "authorization"))
        login = login or request.login
        entry: Payload = {
            "name": shorten(upstream.partition("//")[2] + path.partition("?")[0], 190),
            "routeId": "unnamed",
        }
        entry |= {"path": path} | ({} if request.method == "POST" else {"method": request.method}) | fields
        entry |= _body(request, content_type) | _timeout(request)
        # Checked before any route or secret is named for it, and with no credential that a message could quote.
        checked = entry | {"headers": dict.fromkeys(headers, ""), "timeout": None}
        read_schedule(decoding.fields_of(json_body(checked)))
        route: Payload = {"upstream": upstream} | ({"host": host} if host else {})
        read_route("unnamed", decoding.fields_of(json_body(route)))

        identity = (upstream, host, authorization, login)
        if identity not in self._route_ids:
            route_id = self._route_ids[identity] = self._unique("route", _slug(upstream.partition("//")[2]), "-")
            if authorization or login:
                what = "the whole Authorization header" + (" (Basic, then user:password in Base64)" if login else "")
                route["setHeaders"] = {"Authorization": self._secret(where, route_id, "authorization", "", what)}
            self.routes.append({"id": route_id} | route)
        route_id = entry["routeId"] = self._route_ids[identity]
        entry["name"] = self._unique("schedule", entry["name"], " #")
        if headers:
            entry["headers"] = {name: self._header(where, route_id, name, value) for name, value in headers.items()}
        self.schedules.append(entry)
        self.remarks += (f"{where}: {note}" for note in request.notes)

    def _header(self, where: str, route_id: str, name: str, value: str) -> str:
        if is_credential(name) or OPEN in value:
            return self._secret(where, route_id, name, value, f"the value of the header {name}")
        return value.replace("$", "$$")

    def _secret(self, where: str, route_id: str, name: str, value: str, what: str) -> str:
        identity = (route_id, name.lower(), value)
        if identity not in self._secret_names:
            secret = self._secret_names[identity] = self._unique("secret", f"{route_id}-{_slug(name)}"[-90:], "-")
            self.remarks.append(f"{where}: store {what} with: meerkatctl secret set {secret} --route {route_id}")
        return f"${{{self._secret_names[identity]}}}"

    def _unique(self, kind: str, name: str, separator: str) -> str:
        candidate = name
        while self._taken[f"{kind} {candidate}"]:
            self._taken[f"{kind} {name}"] += 1
            candidate = f"{name}{separator}{self._taken[f'{kind} {name}']}"
        self._taken[f"{kind} {candidate}"] += 1
        return candidate


def _split(url: str) -> tuple[str, str, str]:
    """The upstream, the path with its query, and any login."""
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
    except ValueError:
        raise Invalid("its URL cannot be read") from None
    login, _, host = parts.netloc.rpartition("@")
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    _check_can_be_shown("URL", host + path, re.findall(r"[?&]([^=&]+)=", path))
    if not re.fullmatch(r"(\[.*\]|[^:]*)(:[0-9]+)?", host):  # a password with a slash in it ends up here
        raise Invalid("its URL cannot be read")
    return f"{parts.scheme}://{host}", path, login


def _body(request: Request, content_type: str) -> Payload:
    if not any(request.data):
        return {}
    text, content_type = "&".join(request.data), content_type or request.content_type
    _check_can_be_shown("body", text, re.findall(r'(?:^|&)([\w.-]++)=|"([\w.-]++)"\s*:', text))
    if content_type == "application/json" and text.lstrip().startswith(("{", "[")):
        try:
            return {"body": msgspec.Raw(decoding.check_json(text.encode()))}
        except Malformed:
            pass
    return {"body": text, "contentType": content_type}


def _check_can_be_shown(part: str, text: str, names: list[Any]) -> None:
    if variable := UNRESOLVED.search(text):
        raise Invalid(
            f"its {part} uses ${variable[1]}, which is secret or not set here; only a header can hold a secret"
        )
    if any(is_credential("".join(name)) for name in names):
        raise Invalid(
            f"its {part} seems to hold a credential, and only a header can refer to the vault; move it to one"
        )


def _timeout(request: Request) -> Payload:
    if not request.seconds or not re.fullmatch(r"[0-9]{1,6}(\.[0-9]{1,3})?", request.seconds):
        return {}
    length = durations.parse(f"{request.seconds}s")
    if not 0 < length <= MAX_TIMEOUT:
        request.notes.append("its time limit is cut to 2m; for longer work, have the service answer 202")
    return {"timeout": durations.spell(min(length or MAX_TIMEOUT, MAX_TIMEOUT))}


def _pop(headers: dict[str, str], name: str) -> str:
    return next((headers.pop(each) for each in headers if each.lower() == name), "")


def _slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[:60] or "service"
