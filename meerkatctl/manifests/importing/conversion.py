"""Builds a manifest from jobs, with the routes that they need. A credential never gets into it."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from meerkatctl.core.errors import Invalid, Refusal
from meerkatctl.core.routing.calls import MAX_TIMEOUT
from meerkatctl.core.routing.credentials import is_credential
from meerkatctl.core.routing.routes import read_route
from meerkatctl.core.schedules.checks import read_schedule
from meerkatctl.core.schedules.fields import Draft
from meerkatctl.core.schedules.overlay import Payload
from meerkatctl.core.timing.retries import MAX_ATTEMPTS
from meerkatctl.core.values import decoding, durations
from meerkatctl.core.values.declarations import declared_fields
from meerkatctl.core.values.loose import in_the_apis_form
from meerkatctl.core.values.text import quoted, shorten
from meerkatctl.manifests import writing
from meerkatctl.manifests.importing.addresses import Address, address_of, before_any_key
from meerkatctl.manifests.importing.jobs import Job
from meerkatctl.manifests.importing.unknowns import check_known, check_not_computed, unknown_in

_SET_BY_THE_DAEMON = ("content-length", "connection", "expect", "accept-encoding")
_GENERAL_REMARKS = (
    "each call has Meerkat-Job headers, and the daemon's User-Agent unless its entry gave one",
    "after a pause or downtime, a schedule sends its latest missed turn; catchUp bounds that",
)
_AUTHORIZATION = {"Basic": " (Basic, then user:password in Base64)", "Bearer": " (Bearer, then the token)"}


@dataclass
class Conversion:
    """The result of an import. `remarks` has a line for each entry left out, each difference and each step to take."""

    routes: list[Payload] = field(default_factory=list)
    schedules: list[Payload] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    _comments: list[list[str]] = field(default_factory=list)  # for each schedule
    _taken: Counter[str] = field(default_factory=Counter)
    _route_ids: dict[tuple[object, ...], str] = field(default_factory=dict)
    _secret_names: dict[tuple[str, ...], str] = field(default_factory=dict)

    def add(self, where: str, read: Callable[[], tuple[Job, Payload]]) -> None:
        """Converts one entry, or notes why not. `read` gives its job, and fields such as the timing."""
        try:
            job, fields = read()
            self._add(job, fields)
        except Refusal as refusal:
            self.leave_out(where, refusal.message)
        else:
            self._comments.append([f"{where}: {remark}" for remark in job.remarks])
            self.remarks += self._comments[-1]

    def leave_out(self, where: str, reason: str) -> None:
        self.left_out.append(f"{where}: left out: {reason}")
        self.remarks.append(self.left_out[-1])

    def needs_a_zone(self) -> bool:
        """Whether an entry that names no zone would fire at other hours in another."""
        calendars = [entry["cron"].split() for entry in self.schedules if "cron" in entry and "timezone" not in entry]
        return any(times != ["@hourly"] and times[1:] != ["*"] * 4 for times in calendars)

    def general_remarks(self) -> list[str]:
        remarks = list(_GENERAL_REMARKS) if self.schedules else []
        if self.needs_a_zone():
            remarks.append("entries that name no zone are read as UTC; if their machine keeps another, add --timezone")
        return remarks

    def manifest(self, scope: dict[str, str]) -> str:
        document = {"scope": scope, "route": self.routes, "schedule": self.schedules}
        return writing.render(document, [*self.general_remarks(), *self.left_out], self._comments)

    def _add(self, job: Job, fields: Payload) -> None:
        address, authorization = address_of(job), job.pop_header("authorization")
        for name in _SET_BY_THE_DAEMON:
            job.pop_header(name)
        location = address.path.partition("?")[0]
        public = before_any_key(location)
        name = shorten((address.host or address.upstream.partition("//")[2]) + public, 190)
        entry: Payload = {"name": name, "routeId": "unnamed", "path": address.path}
        entry |= {} if job.method == "POST" else {"method": check_known("method", job.method)}
        entry |= fields | _jitter(job, fields) | _body(job) | _timeout(job) | _retry(job)
        # Checked before any route or secret is named for it, and with no credential that a message could quote.
        headers = {
            check_known("header", name): "" if _is_secret(name, value) else value for name, value in job.headers.items()
        }
        read_schedule(decoding.as_fields(in_the_apis_form(entry | {"headers": headers}, declared_fields(Draft))))
        route = {"upstream": address.upstream, "identity": "none", "on202": "done"}
        route |= {"host": address.host} if address.host else {}
        query = dict.fromkeys(dict(address.secret_parameters), "")
        read_route("unnamed", decoding.as_fields(route | {"setQuery": query}))
        check_not_computed(f"{authorization} {job.login and job.login[1]}")

        route_id = entry["routeId"] = self._route(job, address, authorization, route)
        entry["name"] = self._unique("schedule", entry["name"], " #")
        if public != location:
            entry["path"] = self._path_variable(job, route_id) + address.path.removeprefix(location)
        if job.headers:
            entry["headers"] = {name: self._header(job, route_id, name, value) for name, value in job.headers.items()}
        self.schedules.append(entry)

    def _route(self, job: Job, address: Address, authorization: str | None, route: Payload) -> str:
        """Finds or adds the job's route. Jobs share one only if their credentials, and their use of GET, are alike."""
        identity = (address._replace(path=""), authorization or job.login, job.method == "GET")
        if identity in self._route_ids:
            return self._route_ids[identity]
        route_id = self._route_ids[identity] = self._unique("route", _slug(address.upstream.partition("//")[2]), "-")
        if job.method == "GET":
            route["allowGet"] = True
        if authorization or job.login:
            scheme = authorization.partition(" ")[0] if authorization else job.login[0] if job.login else ""
            what = f"the whole Authorization header{_AUTHORIZATION.get(scheme, '')}"
            route["setHeaders"] = {"Authorization": self._secret(job, route_id, "authorization", "", what)}
        for name, value in address.secret_parameters:
            what = f"the value of the parameter {quoted(name)}, without percent-encoding,"
            route.setdefault("setQuery", {})[name] = self._secret(job, route_id, name, value, what)
        self.routes.append({"id": route_id} | route)
        return route_id

    def _path_variable(self, job: Job, route_id: str) -> str:
        """Names a variable for a path with a key in it. It is the whole path, so an apply without it is refused."""
        name = self._unique("variable", f"{route_id}-path" if route_id[0].isalpha() else f"path-{route_id}", "-")
        job.remarks.append(
            f"its path seems to hold a key, so it is not printed; apply with --var {name}=/PATH, without the query"
        )
        return f"{{{{{name}}}}}"

    def _header(self, job: Job, route_id: str, name: str, value: str) -> str:
        if _is_secret(name, value):
            return self._secret(job, route_id, name, value, f"the value of the header {name}")
        return value.replace("$", "$$")

    def _secret(self, job: Job, route_id: str, name: str, value: str, what: str) -> str:
        identity = (route_id, name.lower(), value)
        if identity not in self._secret_names:
            secret = self._secret_names[identity] = self._unique("secret", f"{route_id}-{_slug(name)}"[-90:], "-")
            job.remarks.append(f"store {what} with: meerkatctl secret set {secret} --route {route_id}")
        return f"${{{self._secret_names[identity]}}}"

    def _unique(self, kind: str, name: str, separator: str) -> str:
        candidate = name
        while self._taken[f"{kind} {candidate}"]:
            self._taken[f"{kind} {name}"] += 1
            candidate = f"{name}{separator}{self._taken[f'{kind} {name}']}"
        self._taken[f"{kind} {candidate}"] += 1
        return candidate


def _is_secret(header: str, value: str) -> bool:
    return unknown_in(value) is not None or is_credential(header)


def _body(job: Job) -> Payload:
    """The body's fields. It is written as JSON only if that would send the very same bytes."""
    text, content_type = check_known("body", job.body), job.pop_header("content-type")
    if text and job.method == "GET":
        raise Invalid("it sends a body with a GET, which a schedule cannot")
    if any(is_credential("".join(name)) for name in re.findall(r'(?:^|&)([\w.-]++)=|"([\w.-]++)"\s*:', text)):
        raise Invalid("its body seems to hold a credential, which the vault cannot hide there; move it to a header")
    if text and not content_type:
        job.remarks.append("its body had no type, and now goes out as text/plain")
    if content_type == "application/json" and _is_plain_json(text):
        return {"body": msgspec.Raw(text.encode())}
    fields: Payload = {"body": text} if text else {}
    if content_type:
        fields["contentType"] = check_known("header", content_type)
    return fields


def _is_plain_json(text: str) -> bool:
    try:
        return msgspec.json.encode(msgspec.json.decode(text, type=dict[str, str | int | bool])) == text.encode()
    except msgspec.DecodeError:
        return False


def _jitter(job: Job, fields: Payload) -> Payload:
    if not job.jitter or "cron" not in fields:
        return {}
    job.remarks.append("its random delay is now a jitter, which is the same for every turn")
    return {"jitter": durations.spell(job.jitter)}


def _timeout(job: Job) -> Payload:
    limit = min(job.time_limits, default=None)
    if limit is None or limit > MAX_TIMEOUT:
        had = f"its time limit of {durations.spell(limit)} is cut to" if limit else "it had no time limit, and now has"
        job.remarks.append(f"{had} 2m; for longer work, raise its timeout and its route's, up to 30m")
    return {"timeout": durations.spell(min(limit or MAX_TIMEOUT, MAX_TIMEOUT))}


def _retry(job: Job) -> Payload:
    if job.attempts == 1:
        return {"retry": {"attempts": 1}}
    job.remarks.append("its retries are kept, but the daemon also retries 401, 403, 404 and any failure to connect")
    if job.attempts > MAX_ATTEMPTS:
        job.remarks.append(f"its {job.attempts:,} tries are cut to {MAX_ATTEMPTS:,}")
    return {"retry": {"attempts": min(job.attempts, MAX_ATTEMPTS)} | job.retry}


def _slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[:60] or "service"
