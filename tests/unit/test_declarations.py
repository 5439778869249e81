"""A declared field is known everywhere."""

import json

import pytest
import typer
from msgspec import structs

from meerkat_daemon.api import openapi
from meerkat_daemon.runtime.catalogue import ENDPOINTS
from meerkatctl.cli.main import build
from meerkatctl.client import Alert, Draft, Route, ScheduleView
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.values.declarations import Kind, declared_fields
from meerkatctl.manifests.writing import json_schema
from tests.support.generated import PROJECT

COMMANDS = typer.main.get_command(build()).commands
SCHEMAS = json.loads(openapi.document(ENDPOINTS))["components"]["schemas"]
EVERY_FIELD = pytest.mark.parametrize(
    ("shape", "noun", "field"),
    [
        pytest.param(shape, noun, field, id=f"{noun}.{field.name}")
        for shape, noun in ((Draft, "schedule"), (Route, "route"), (Alert, "alert"))
        for field in declared_fields(shape)
    ],
)


@pytest.mark.parametrize("shape", [Draft, Route, Alert])
def test_every_written_field_is_declared(shape):
    assert {field.name for field in declared_fields(shape)} == set(shape.__struct_fields__) - {"hold"}


def flags_of(field):
    return {f"{field.flags[0]}-{flag[2:]}" for member in field.members for flag in flags_of(member)} or {field.flags[0]}


@EVERY_FIELD
def test_a_field_has_a_flag(shape, noun, field):
    if field.name == "only_roles":  # the daemon fills it in
        return
    by_hand = {"name": "name", "id": "route_id", "target": "--identity", "endpoints": "--endpoint"}
    flag = by_hand.get(field.name) if field.declared.kind is Kind.OWN else None
    create = COMMANDS[noun].commands["create" if shape is Draft else "add"]
    wanted = {flag} if flag else flags_of(field)
    assert wanted <= {word for parameter in create.params for word in parameter.opts}


@EVERY_FIELD
def test_a_field_is_in_openapi_and_the_manifest_schema(shape, noun, field):
    assert SCHEMAS[shape.__name__]["properties"][field.spelt]["description"] == field.declared.help
    assert f'"{field.spelt}":' in json.dumps(json_schema())


@EVERY_FIELD
def test_a_field_is_in_the_manual(shape, noun, field):
    page = (PROJECT / "docs" / {Draft: "concepts.md", Route: "security.md", Alert: "alerts.md"}[shape]).read_text()
    first_cells = [line.split("|")[1] for line in page.splitlines() if line.startswith("| `")]
    assert any(f"`{field.spelt}`" in cell for cell in first_cells)


def test_what_is_written_is_stored_and_read_back():
    written = {field.name for field in structs.fields(Draft)} - {"role", "in_"}
    assert written <= set(ScheduleView.__struct_fields__)
    assert written - {"paused"} == set(Spec.__struct_fields__)
