"""The OpenAPI document, generated from the endpoints' declarations and the wire types."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from meerkat_daemon.api.endpoint import OPEN, Endpoint
from meerkat_daemon.api.paging import MAX_PAGE
from meerkatctl.core.schedules.filters import META, SORTS
from meerkatctl.core.wire import MAX_OCCURRENCES, Problem
from meerkatctl.version import __version__

Json = dict[str, Any]

_TEXT = {"type": "string"}
_METADATA = {"type": "object", "propertyNames": {"pattern": f"^{re.escape(META)}"}, "additionalProperties": _TEXT}
_PARAMETERS: dict[str, tuple[Json, str]] = {
    f"{META}KEY": (_METADATA, 'Such as {"meta.cart": "42"}. A value matches exactly, or after ~ as an RE2 search.'),
    "tenant": (_TEXT, "An organisation's id."),
    "route": (_TEXT, "A route's id."),
    "name": (_TEXT, "A schedule's exact name."),
    "q": (_TEXT, "Part of a name in any letter case, or the start of an id."),
    "state": (_TEXT, "States, joined by commas."),
    "pausedBy": (_TEXT, "The name of the token that paused it."),
    "since": (
        _TEXT,
        "The earliest due moment of a turn, or else end, deletion or change. In RFC 3339 or epoch seconds.",
    ),
    "until": (_TEXT, "The latest due moment of a turn, or else end or change. In RFC 3339 or epoch seconds."),
    "alert": (_TEXT, "An alert's name."),
    "by": (_TEXT, "schedule (the default), route, tenant, meta.KEY, hour, day or route,hour."),
    "within": (_TEXT, "How far ahead, from PT1M to P1D; PT1H by default."),
    "at": (_TEXT, "A minute of the forecast, in RFC 3339 or epoch seconds."),
    "undone": ({"type": "boolean"}, "Only the last row of each turn that is undone."),
    "open": ({"type": "boolean"}, "The runs that are open, in place of those that have ended."),
    "schedule": (_TEXT, "One schedule's id."),
    "deletedBy": (_TEXT, "The name of the token that deleted it."),
    "purge": ({"type": "boolean"}, "Erase it now, with its history and versions, also from the trash."),
    "actor": (_TEXT, "A token's name or id."),
    "action": (_TEXT, "Such as schedule.update, or schedule for all of its kind."),
    "target": (_TEXT, "A schedule's id, or the name of a piece of configuration."),
    "sort": ({"type": "string", "enum": SORTS}, "attention puts failing schedules first, and slow the slow ones."),
    "reverse": ({"type": "boolean"}, "From the end of the order."),
    "fold": ({"type": "boolean"}, "With sort=attention: one schedule for all that fail alike, the most first."),
    "from": (_TEXT, "A schedule's id: start at its place in the order."),
    "hideBodies": ({"type": "boolean"}, "Leave out each schedule's body."),
    "strict": ({"type": "boolean"}, "Refuse a route or an organisation that does not exist."),
    "hideFinishedDates": ({"type": "boolean"}, "Leave out single dates that are finished."),
    "limit": ({"type": "integer", "minimum": 1, "maximum": MAX_PAGE}, "A Link header leads to the next page."),
    "cursor": (_TEXT, "Given by the Link header."),
    "count": ({"type": "integer", "minimum": 1, "maximum": MAX_OCCURRENCES}, "How many turns; 10 by default."),
    "all": ({"type": "boolean"}, "Every schedule, when there is no filter. For incidents: the resolved ones too."),
    "force": ({"type": "boolean"}, "Go ahead although schedules use it."),
    "link": (_TEXT, "From the session's welcome: leave only if that connection still holds it."),
    "Idempotency-Key": (_TEXT, "A repeat from the same token within a day gets the first schedule back."),
    "patterns": ({"type": "boolean"}, "Take a metadata value that begins with ~ as an expression."),
    "If-None-Match": (_TEXT, "With *, only if the schedule does not exist yet; otherwise 412."),
    "If-Match": (_TEXT, "The ETag that was read; a stale one gets 412."),
}


def document(endpoints: Sequence[Endpoint]) -> bytes:
    types = list(dict.fromkeys([Problem, *(t for each in endpoints for t in (each.takes, each.gives) if t)]))
    references, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    _loosen_pairs(components)
    _drop_defaults(components, endpoints)
    schemas = dict(zip(types, references, strict=True))
    paths: dict[str, Json] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    return msgspec.json.encode(
        {
            "openapi": "3.1.0",
            "info": {"title": "meerkatctl", "version": __version__},
            "paths": paths,
            "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        }
    )


def _loosen_pairs(schema: object) -> None:
    """A pair is described as a list of two, because generators of clients refuse `"items": false`."""
    if isinstance(schema, dict):
        if schema.get("items") is False:
            del schema["prefixItems"]
            schema["items"] = {}
        for part in schema.values():
            _loosen_pairs(part)


def _drop_defaults(components: dict[str, Json], endpoints: Sequence[Endpoint]) -> None:
    """Keeps defaults only in answers that always have every field: openapi-typescript reads a default as required."""
    only_given = {each.gives for each in endpoints} - {each.takes for each in endpoints}
    structs = [each for each in only_given if isinstance(each, msgspec.StructMeta)]
    whole = {each.__name__ for each in structs if not each.__struct_config__.omit_defaults}
    for name in components.keys() - whole:
        for field in components[name]["properties"].values():
            field.pop("default", None)


def _operation(endpoint: Endpoint, schemas: dict[Any, Json]) -> Json:
    success: Json = {"description": "Done."}
    if endpoint.gives:
        success["content"] = {endpoint.media_type: {"schema": schemas[endpoint.gives]}}
    refusal = {"description": "A refusal.", "content": {"application/json": {"schema": schemas[Problem]}}}
    planes = {"internal": " or ".join(endpoint.access.internal), "console": endpoint.access.console}
    needs = [f"{plane} plane: the perimeter {perimeter}" for plane, perimeter in planes.items() if perimeter]
    operation: Json = {
        "operationId": endpoint.handler.__name__,
        "summary": endpoint.handler.__doc__,
        "description": "; ".join(needs) or "Open on both planes.",
        "security": [] if endpoint.access is OPEN else [{"token": []}],
        "parameters": [
            *({"name": name, "in": "path", "required": True, "schema": _TEXT} for name in _path_names(endpoint)),
            *(_parameter(name, "query") for name in endpoint.query),
            *(_parameter(name, "header") for name in endpoint.headers),
        ],
        "responses": {str(endpoint.status): success, "4XX": refusal, "503": refusal},
    }
    if endpoint.or_status:
        operation["responses"][str(endpoint.or_status)] = success
    if endpoint.takes:
        required = endpoint.method == "PUT" or any(field.required for field in msgspec.structs.fields(endpoint.takes))
        content = {"application/json": {"schema": schemas[endpoint.takes]}}
        operation["requestBody"] = {"required": required, "content": content}
    return operation


def _path_names(endpoint: Endpoint) -> list[str]:
    return re.findall(r"\{(\w+)\}", endpoint.path)


def _parameter(name: str, place: str) -> Json:
    schema, description = _PARAMETERS[name]
    parameter: Json = {"name": name, "in": place, "schema": schema, "description": description}
    if schema is _METADATA:
        # OpenAPI has no pattern for a name. Each pair of an exploded object is sent as a parameter of its own.
        parameter |= {"name": "meta", "style": "form", "explode": True}
    return parameter
