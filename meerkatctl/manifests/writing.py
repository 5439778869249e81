"""Writes manifests, and their JSON Schema."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import zip_longest
from typing import Any

import msgspec
import tomli_w
from msgspec.structs import replace

from meerkatctl.core.access.organisations import Tenant
from meerkatctl.core.access.roles import Role
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.errors import Conflict, Refusal
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.schedules.body import body_meaning
from meerkatctl.core.schedules.fields import Draft
from meerkatctl.core.schedules.overlay import Payload, payload_of
from meerkatctl.core.schedules.view import ScheduleView, draft_of
from meerkatctl.core.values import decoding
from meerkatctl.core.values.declarations import Kind, declared_fields
from meerkatctl.core.values.structs import given
from meerkatctl.core.values.text import escaped_json, printable
from meerkatctl.manifests import reading

_EXPORTED_ID = "exported-id"


def exported(
    scope: dict[str, str], schedules: Sequence[ScheduleView], key: str | None, left_out: Sequence[ScheduleView]
) -> dict[str, Any]:
    """A manifest that applies with no change. It leaves out `paused`, so that it never undoes a pause.

    If it can, it picks a key that also tells its entries from those `left_out`, which are still in the scope.
    """
    if scope and not key:
        with suppress(Conflict):
            key = _identifying_key([*schedules, *left_out], None)
    try:
        key = _identifying_key(schedules, key)
    except Conflict:
        if scope or key:
            raise
        key = _EXPORTED_ID  # with no scope it cannot stand for these very schedules, so their metadata may grow
        schedules = [replace(view, metadata=view.metadata | {key: view.id}) for view in schedules]
    header = {name: value for name, value in {"key": key, "scope": scope}.items() if value}
    return header | {"schedule": [_entry(view, scope) for view in schedules]}


def render(document: dict[str, Any], heading: Sequence[str] = (), comments: Sequence[Sequence[str]] = ()) -> str:
    """As TOML if that reads back the same. It has no null, and it moves a body's tables after its other keys.

    `heading` and each schedule's `comments` become comments, which JSON cannot have.
    """
    as_json = msgspec.json.encode(document)
    try:
        text = _commented(heading) + _toml(msgspec.json.Decoder(float_hook=Decimal).decode(as_json), comments)
        if all(each == printable(each) for each in text.replace("\t", " ").split("\n")):
            back = msgspec.json.decode(reading.document_of(text).get("schedule", b"[]"), type=list[msgspec.Raw])
            if list(map(_body, back)) == [_body(msgspec.json.encode(entry)) for entry in document["schedule"]]:
                return text
    except (TypeError, ArithmeticError, Refusal, msgspec.DecodeError):
        pass
    return escaped_json(msgspec.json.format(as_json, indent=2).decode()) + "\n"


def json_schema() -> dict[str, Any]:
    _, shapes = msgspec.json.schema_components([Draft, Route, Role, Tenant, Alert])
    loose_text: dict[str, Any] = {"type": "object", "additionalProperties": {"type": ["string", "integer", "boolean"]}}
    loose: dict[Kind, dict[str, Any]] = {Kind.PAIRS: loose_text, Kind.SECONDS: {"type": ["integer", "string"]}}
    for field in declared_fields(Draft):
        if field.declared.kind in loose:
            described = {"description": field.declared.help} | loose[field.declared.kind]
            shapes["Draft"]["properties"][field.spelt] = described
    required = {"Draft": [], "Route": ["id", "upstream"], "Role": ["name"], "Tenant": ["id"], "Alert": ["name"]}
    for name, keys in required.items():
        shapes[name]["required"] = keys
    del shapes["Route"]["properties"]["hold"], shapes["Hold"]  # it is read, never written
    for shape in shapes.values():
        shape["additionalProperties"] = False
        shape["properties"] = {name: _or_a_variable(each) for name, each in shape["properties"].items()}

    def tables(name: str) -> dict[str, Any]:
        return {"type": "array", "items": {"$ref": f"#/$defs/{name}"}}

    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "meerkatctl manifest",
        "type": "object",
        "additionalProperties": False,
        "properties": {
            "$schema": {"type": "string"},
            "scope": loose_text | {"description": "The metadata that files these schedules."},
            "key": {"type": "string", "description": "The metadata key that identifies an entry, instead of its name."},
            "defaults": {"$ref": "#/$defs/Draft"},
            "schedule": tables("Draft"),
            "route": tables("Route"),
            "role": tables("Role"),
            "tenant": tables("Tenant"),
            "alert": tables("Alert"),
        },
        "$defs": shapes,
    }


def _or_a_variable(schema: dict[str, Any]) -> dict[str, Any]:
    """Lets `{{NAME}}` stand for a number, a boolean or one of a few words."""
    options = schema.get("anyOf") or [{key: schema[key] for key in ("type", "enum") if key in schema}]
    if not any("enum" in each or each.get("type") in ("integer", "boolean") for each in options):
        return schema
    variable = {"type": "string", "pattern": rf"^\{{\{{ *{reading.VARIABLE_NAME} *\}}\}}$"}
    return {key: each for key, each in schema.items() if key not in ("type", "enum")} | {"anyOf": [*options, variable]}


def _entry(view: ScheduleView, scope: dict[str, str]) -> Payload:
    metadata = {key: value for key, value in view.metadata.items() if key not in scope}
    return payload_of(msgspec.json.encode(given(replace(draft_of(view), metadata=metadata))))


def _identifying_key(schedules: Sequence[ScheduleView], given: str | None) -> str | None:
    for key in [given] if given else [None, *(schedules[0].metadata if schedules else ())]:
        identities = {view.metadata.get(key) if key else view.name for view in schedules}
        if len(identities) == len(schedules) and None not in identities:
            return key
    what = f"the metadata key {given} does not" if given else "neither their names nor any metadata key"
    raise Conflict(f"{what} tell these schedules apart, so no manifest can; rename some, or narrow --meta")


def _toml(document: dict[str, Any], comments: Sequence[Sequence[str]]) -> str:
    """Each entry as a table of its own, where the library would squeeze short ones into one array."""
    lists = {name: items for name, items in document.items() if isinstance(items, list)}
    parts = [tomli_w.dumps({name: value for name, value in document.items() if name not in lists})]
    for name, items in lists.items():
        for item, lines in zip_longest(items, comments if name == "schedule" else (), fillvalue=()):
            parts.append(f"{_commented(lines)}[[{name}]]\n" + tomli_w.dumps({name: item}).partition("\n")[2])
    return "\n".join(parts)


def _commented(lines: Sequence[str]) -> str:
    return "".join(f"# {printable(line)}\n" for line in lines)


def _body(entry: bytes | msgspec.Raw) -> object:
    body = decoding.fields_of(entry).get("body")
    return body and body_meaning(body)
