"""Manifests: files that say which schedules a scope should hold."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec
import tomli
from msgspec import Raw

from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.errors import Invalid, Problems, Refusal, about, problems_of
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.schedules.body import json_body
from meerkatctl.core.schedules.fields import Draft, Spec
from meerkatctl.core.schedules.overlay import Payload, overlay, payload_of
from meerkatctl.core.values import decoding
from meerkatctl.core.values.declarations import declared_fields
from meerkatctl.core.values.loose import as_switch, as_text, check_is_typed, in_the_apis_form
from meerkatctl.core.values.text import listed, look_alike, quoted, suggestion
from meerkatctl.manifests import planning
from meerkatctl.manifests.configuration import KINDS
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
    size: int = 0  # bytes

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
    configuration: dict[str, dict[str, Any]] = field(default_factory=lambda: {kind: {} for kind in KINDS})  # by name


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
        document = _filled(document_of(text, name), self._variables)
        for key in document.keys() - {*KEYS, "$schema"}:
            hint = suggestion(key, KEYS, f"use {listed(KEYS)}")
            self.problems.append(Invalid(f"{name}: {quoted(key)} is not a key of a manifest; {hint}"))
        for noun in KINDS:
            for place, raw in enumerate(self.attempt(name, _tables, document, noun) or ()):
                self.attempt(f"{name}: {noun} {place + 1}", self._add_configuration, noun, raw)
        where = f"{name}: defaults"
        defaults = self.attempt(where, self._entry, where, document.get("defaults", Raw(b"{}"))) or {}
        scope = self.attempt(name, self._scope, name, document)
        entries = _tables(document, "schedule")
        if scope:
            scope.size += _size_with_defaults(entries, defaults)
            _check_size(scope.size, "with its defaults in every entry, the scope")
        for place, raw in enumerate(entries):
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
            _check_is_filled(json_body(self._extra_scope))
            for extra, value in self._extra_scope.items():
                if str(pairs.setdefault(extra, value)).strip() != value.strip():
                    raise Invalid(f"{extra} is {quoted(str(pairs[extra]))}, but --meta says {quoted(value)}; keep one")
        header = {"scope": json_body(pairs), "key": document.get("key", json_body(None)), "schedules": json_body([])}
        request = planning.read_header(header)
        scope = next((each for each in self.found.scopes if each.request.scope == request.scope), None)
        if scope is None:
            self.found.scopes.append(scope := Scope(request))
        elif scope.request.key != request.key:
            raise Invalid(f"key: {scope.files[0]} has the same scope but another key; give both the same")
        scope.files.append(name)
        return scope

    def _entry(self, where: str, raw: Raw) -> Payload:
        """Puts what may be typed loosely in the API's form. An unknown key is refused here, where it is written."""
        entry, known = payload_of(raw), Draft.__struct_encode_fields__
        for key in [key for key in entry if key not in known]:
            hint = suggestion(key, known, f"use {listed(known)}")
            self.problems.append(Invalid(f"{where}: {quoted(key)} is not a field; {hint}"))
            del entry[key]
        if isinstance(target := entry.get("target"), dict) and isinstance(target.get("resumable"), str):
            target["resumable"] = as_switch(target["resumable"])
        return _typed(entry, Draft)

    def _add_configuration(self, noun: str, raw: Raw) -> None:
        key, read = KINDS[noun]
        fields = _typed(payload_of(raw), Alert if noun == "alert" else Route)
        if not isinstance(fields.get(key), str):
            raise Invalid(f"{key}: it is required, as text")
        item = read(fields[key], decoding.as_fields(fields))
        if self.found.configuration[noun].setdefault(fields[key], item) != item:
            raise Invalid(f"{key}: {quoted(fields[key])} is written twice, differently; keep one")


def _typed(fields: Payload, shape: type[msgspec.Struct]) -> Payload:
    fields = in_the_apis_form(fields, declared_fields(shape))
    check_is_typed(fields, declared_fields(shape))
    return fields


def _tables(document: decoding.Fields, name: str) -> list[Raw]:
    try:
        return msgspec.json.decode(document.get(name, b"[]"), type=list[Raw])
    except msgspec.DecodeError:
        raise Invalid(f"{name}: expected a list; in TOML, head each entry with [[{name}]]") from None


def _size_with_defaults(entries: list[Raw], defaults: Payload) -> int:
    """What the entries will take, worked out before any of them is given a copy of the defaults."""
    sizes = {name: len(name) + len(json_body(value)) for name, value in defaults.items()}
    size = sum(map(len, entries)) + len(entries) * sum(sizes.values())
    if size > planning.MAX_SIZE and "body" in sizes:
        size -= sizes["body"] * sum("body" in decoding.fields_of(entry) for entry in entries)
    return size


def _check_size(size: int, what: str) -> None:
    if size > planning.MAX_SIZE:
        limit = f"{size // 2**20:,} MiB, over the limit of {planning.MAX_SIZE // 2**20} MiB"
        raise Invalid(f"{what} takes {limit}; split it, or send a reference to the data instead")


def _filled(document: decoding.Fields, variables: Mapping[str, str]) -> decoding.Fields:
    """Fills each `{{NAME}}`. In JSON, two braces in a row can only be inside a string."""
    values = {
        name.encode(): bytes(json_body(text.encode(errors="replace").decode()))[1:-1]
        for name, text in variables.items()
    }
    growth = 0
    for key, raw in document.items():
        if names := _VARIABLE.findall(bytes(raw)):
            growth += sum(len(values.get(name, b"")) for name in names)
            for part in _without_free_text(key, document):
                _check_is_filled(part, values)
    _check_size(growth, "with its variables filled, it")
    return {key: Raw(_VARIABLE.sub(lambda it: values.get(it[1], it[0]), bytes(raw))) for key, raw in document.items()}


def _without_free_text(key: str, document: decoding.Fields) -> Iterator[Raw]:
    """The values under a key, apart from bodies and descriptions. There, braces may be a service's own template."""
    if key not in ("defaults", "schedule"):
        yield document[key]
        return
    for entry in [document[key]] if key == "defaults" else _tables(document, key):
        yield from (raw for name, raw in decoding.fields_of(entry).items() if name not in ("body", "description"))


def _check_is_filled(value: Raw, filled: Container[bytes] = ()) -> None:
    for found in _VARIABLE.findall(bytes(value)):
        if found not in filled:
            name = found.decode()
            variable = "{{" + name + "}}"
            raise Invalid(f"{variable} has no value; add --var {name}=VALUE, or --var '{name}={variable}' to keep it")


def _exact_number(text: str) -> Decimal:
    if not (number := Decimal(text)).is_finite():
        raise ValueError(f"JSON has no {text}")
    return number
