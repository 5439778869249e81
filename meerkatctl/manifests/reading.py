"""Manifests: files that say which schedules a scope should hold."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec
import tomli
from msgspec import Raw

from meerkatctl.core.access.organisations import Tenant, read_tenant
from meerkatctl.core.access.roles import Role, read_role
from meerkatctl.core.alerting.alerts import Alert, read_alert
from meerkatctl.core.errors import Invalid, Problems, Refusal, about, problems_of
from meerkatctl.core.routing.routes import Route, read_route
from meerkatctl.core.schedules.body import json_body
from meerkatctl.core.schedules.fields import Draft, Spec
from meerkatctl.core.schedules.metadata import check_metadata_key
from meerkatctl.core.schedules.overlay import Payload, overlay, payload_of
from meerkatctl.core.values import decoding
from meerkatctl.core.values.declarations import declared_fields
from meerkatctl.core.values.loose import as_text, in_the_apis_form
from meerkatctl.core.values.text import listed, look_alike, quoted, suggestion
from meerkatctl.manifests import planning
from meerkatctl.manifests.plans import ApplyRequest

KEYS = ("scope", "key", "defaults", "schedule", "route", "role", "tenant", "alert")
VARIABLE_NAME = "[A-Za-z_][A-Za-z0-9_-]*"
_VARIABLE = re.compile(rf"\{{\{{ *({VARIABLE_NAME}) *\}}\}}".encode())
_to_json = msgspec.json.Encoder(decimal_format="number").encode


@dataclass
class Scope:
    """The entries of every file that has this scope, and where each one is written."""

    request: ApplyRequest
    files: list[str] = field(default_factory=list)
    places: list[tuple[str, int]] = field(default_factory=list)

    def located(self, refusal: Refusal) -> list[Refusal]:
        """Says in which file and entry each of the request's problems lies."""
        problems: list[Refusal] = []
        for problem in problems_of(refusal):
            where, message = listed(self.files, "and"), problem.message
            if problem.entry is not None:
                file, place = self.places[problem.entry]
                label = planning.entry_label(problem.entry, self.request.schedules[problem.entry])
                where = f"{file}: {planning.entry_label(place, self.request.schedules[problem.entry])}"
                message = message.removeprefix(f"{label}: ")
            problems.append(Invalid(f"{where}: {message}"))
        return problems


@dataclass
class Manifests:
    scopes: list[Scope] = field(default_factory=list)
    routes: dict[str, Route] = field(default_factory=dict)
    roles: dict[str, Role] = field(default_factory=dict)
    tenants: dict[str, Tenant] = field(default_factory=dict)
    alerts: dict[str, Alert] = field(default_factory=dict)


def read_manifests(
    texts: Mapping[str, str],
    extra_scope: dict[str, str],
    min_every: int = 1,
    variables: Mapping[str, str] | None = None,
) -> Manifests:
    """Reads files by name, and refuses with every problem that can be found without a daemon."""
    reader = _Reader(extra_scope, variables or {})
    for name, text in texts.items():
        reader.attempt(name, reader.add_file, name, text)
    for scope in reader.found.scopes:
        try:
            planning.read_entries(scope.request, min_every, partial(reader.check_is_in_one_scope, scope))
        except Refusal as refusal:
            reader.problems += scope.located(refusal)
    reader.check_scopes_are_apart()
    if reader.problems:
        raise Problems(reader.problems)
    return reader.found


def document_of(text: str, name: str = "") -> decoding.Fields:
    """TOML, or JSON if it is named so or starts with `{`."""
    if name.lower().endswith((".yaml", ".yml")):
        raise Invalid("a manifest is TOML or JSON, not YAML; for Kubernetes CronJobs, see meerkatctl import cronjob")
    if name.lower().endswith(".json") or text.lstrip().startswith("{"):
        return decoding.fields_of(decoding.check_json(text.encode()))
    try:
        return decoding.fields_of(decoding.check_json(_to_json(tomli.loads(text, parse_float=_exact_number))))
    except (ValueError, RecursionError) as error:
        there = text.replace("\r\n", "\n")[error.pos :][:1] if isinstance(error, tomli.TOMLDecodeError) else ""
        raise Invalid(f"not valid TOML: {error}; {look_alike(there) or 'correct it there'}") from None


class _Reader:
    def __init__(self, extra_scope: dict[str, str], variables: Mapping[str, str]) -> None:
        self.found, self._extra_scope, self._variables = Manifests(), extra_scope, variables
        self.problems: list[Refusal] = []

    def attempt(self, where: str, step: Callable[..., Any], *arguments: object) -> Any:
        try:
            return step(*arguments)
        except Refusal as refusal:
            self.problems += (Invalid(f"{where}: {problem.message}") for problem in problems_of(refusal))
            return None

    def add_file(self, name: str, text: str) -> None:
        document = document_of(text, name)
        if self._variables:
            document = _filled(document, self._variables)
        for key in document.keys() - {*KEYS, "$schema"}:
            hint = suggestion(key, KEYS, f"use {listed(KEYS)}")
            self.problems.append(Invalid(f"{name}: {quoted(key)} is not a key of a manifest; {hint}"))
        for noun, key, read in (
            ("route", "id", read_route),
            ("role", "name", read_role),
            ("tenant", "id", read_tenant),
            ("alert", "name", read_alert),
        ):
            for place, raw in enumerate(self.attempt(name, _tables, document, noun) or ()):
                self.attempt(f"{name}: {noun} {place + 1}", self._add_configuration, noun, key, read, raw)
        defaults = self.attempt(f"{name}: defaults", self._defaults, name, document) or {}
        scope = self.attempt(name, self._scope, name, document)
        for place, raw in enumerate(_tables(document, "schedule")):
            where = f"{name}: {planning.entry_label(place, raw)}"
            if (entry := self.attempt(where, self._entry, where, raw)) is not None and scope:
                scope.request.schedules.append(json_body(overlay(defaults, entry)))
                scope.places.append((name, place))

    def check_scopes_are_apart(self) -> None:
        for outer in self.found.scopes:
            for inner in self.found.scopes:
                if outer.request.scope.items() < inner.request.scope.items():
                    overlap = f"{inner.files[0]}: scope: it lies inside the scope of {outer.files[0]}"
                    self.problems.append(Invalid(f"{overlap}, whose plan would take its schedules; narrow that one"))

    def check_is_in_one_scope(self, own: Scope, spec: Spec) -> None:
        for other in self.found.scopes:
            pairs = other.request.scope.items()
            if pairs <= spec.metadata.items() and not pairs <= own.request.scope.items():
                raise Invalid(
                    f"metadata: it also puts the entry in the scope of {other.files[0]}, whose plan would take it; "
                    "narrow that scope"
                )

    def _scope(self, name: str, document: decoding.Fields) -> Scope:
        with about("scope"):
            pairs = as_text(payload_of(document.get("scope", b"{}")))
            for extra, value in self._extra_scope.items():
                if pairs.setdefault(extra, value) != value:
                    raise Invalid(f"{extra} is {quoted(str(pairs[extra]))}, but --meta says {quoted(value)}; keep one")
        header = {"scope": json_body(pairs), "key": document.get("key", json_body(None)), "schedules": json_body([])}
        request = decoding.read_fields(header, ApplyRequest, {"scope": planning.check_scope, "key": check_metadata_key})
        scope = next((each for each in self.found.scopes if each.request.scope == request.scope), None)
        if scope is None:
            self.found.scopes.append(scope := Scope(request))
        elif scope.request.key != request.key:
            raise Invalid(f"key: {scope.files[0]} has the same scope but another key; give both the same")
        scope.files.append(name)
        return scope

    def _defaults(self, name: str, document: decoding.Fields) -> Payload:
        return self._entry(f"{name}: defaults", document.get("defaults", Raw(b"{}")))

    def _entry(self, where: str, raw: Raw) -> Payload:
        """Puts what may be typed loosely in the API's form. An unknown key is refused here, where it is written."""
        entry, known = payload_of(raw), Draft.__struct_encode_fields__
        for key in [key for key in entry if key not in known]:
            hint = suggestion(key, known, f"use {listed(known)}")
            self.problems.append(Invalid(f"{where}: {quoted(key)} is not a field; {hint}"))
            del entry[key]
        return in_the_apis_form(entry, declared_fields(Draft))

    def _add_configuration(self, noun: str, key: str, read: Callable[[str, decoding.Fields], Any], raw: Raw) -> None:
        fields = in_the_apis_form(payload_of(raw), declared_fields(Alert if noun == "alert" else Route))
        if not isinstance(fields.get(key), str):
            raise Invalid(f"{key}: it is required, as text")
        item = read(fields[key], decoding.fields_of(json_body(fields)))
        if getattr(self.found, f"{noun}s").setdefault(fields[key], item) != item:
            raise Invalid(f"{key}: {quoted(fields[key])} is written twice, differently; keep one")


def _tables(document: decoding.Fields, name: str) -> list[Raw]:
    try:
        return msgspec.json.decode(document.get(name, b"[]"), type=list[Raw])
    except msgspec.DecodeError:
        raise Invalid(f"{name}: expected a list; in TOML, head each entry with [[{name}]]") from None


def _filled(document: decoding.Fields, variables: Mapping[str, str]) -> decoding.Fields:
    """In JSON, two braces in a row can only be inside a string."""

    def value(match: re.Match[bytes]) -> bytes:
        if (name := match[1].decode()) not in variables:
            raise Invalid(
                f"{{{{{name}}}}} has no value; add --var {name}=VALUE, or --var '{name}={{{{{name}}}}}' to keep it"
            )
        return msgspec.json.encode(variables[name].encode(errors="replace").decode())[1:-1]

    return {key: Raw(_VARIABLE.sub(value, bytes(raw))) for key, raw in document.items()}


def _exact_number(text: str) -> Decimal:
    if not (number := Decimal(text)).is_finite():
        raise ValueError(f"JSON has no {text}")
    return number
