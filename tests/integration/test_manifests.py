import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest
import tomli
import yaml
from msgspec import Raw

from meerkatctl.client import Client
from tests.support.generated import PROJECT
from tests.support.node import ok
from tests.support.shell import Shell

HEAD = '[scope]\nsvc = "stations"\n[defaults]\nrouteId = "svc"\n'


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def both(node, monkeypatch):
    """The command line, on each database."""
    return Shell(node, monkeypatch)


def write(*entries, head=HEAD, name="m.toml"):
    Path(name).write_text(head + "".join(f"[[schedule]]\n{entry}\n" for entry in entries))


def entry(name, more='cron = "@yearly"'):
    return f'name = "{name}"\n{more}'


def stored(shell):
    return {view.name: view for view in shell.node.client.schedules()}


def test_a_pipeline_converges_writes_nothing_twice_and_keeps_a_pause(both):
    both.node.create(name="foreign", cron="@yearly")
    write(entry("one", 'every = "60m"\nstartAt = 2100-01-01T01:00:00+01:00\nroles = ["a", "b"]'), entry("two"))
    assert both("diff -f m.toml", code=3).out == "+ one\n+ two\n"
    created = both.json("apply -f m.toml")["create"]
    both("schedule pause one --note mine")
    before = stored(both), both.node.client.audit()
    write(
        entry("one", 'every = "PT1H"\nstartAt = 4102444800\nroles = ["b", "a"]'), entry("two", 'cron = "0 0 1 JAN *"')
    )
    both("diff -f m.toml"), both("apply -f m.toml")
    assert (stored(both), both.node.client.audit()) == before
    write(entry("one", 'every = "2h"\nstartAt = 4102444800'))
    assert '    every: "PT1H" -> "PT2H"\n' in both("diff -f m.toml", code=3).out
    assert "maxDelete" in both("apply -f m.toml --prune --max-delete 0", code=1).err
    both("apply -f m.toml --prune --dry-run")
    assert stored(both) == before[0]
    both("apply -f m.toml --prune --max-delete 1")
    now = stored(both)
    assert (now.keys(), now["one"].id, now["one"].pause_note) == ({"one", "foreign"}, created[0]["id"], "mine")
    write()
    assert "--allow-empty" in both("apply -f m.toml --prune", code=1).err
    both("apply -f m.toml --prune --allow-empty")
    assert stored(both).keys() == {"foreign"}


def test_identities_and_expiry(node):
    def apply(status, *entries, **fields):
        request = {"scope": {"svc": "x"}, "schedules": [node.payload(**each) for each in entries]} | fields
        return ok(node.api.post("/api/schedules/apply", json=request), status)

    first = apply(200, {"name": "old", "metadata": {"n": "1"}}, key="n")["create"][0]["id"]
    assert apply(200, {"name": "new", "metadata": {"n": "1"}}, key="n")["update"] == [
        {"name": "new", "id": first, "changes": {"name": ["old", "new"]}}
    ]
    assert apply(200, {"at": "2001-01-01T00:00:00Z"})["expired"] == [{"name": "job"}]
    refusal = apply(422, {}, {}, {"name": "b", "metadata": {"svc": "y"}}, {"name": "c", "routeId": "none"})
    assert [problem["entry"] for problem in refusal["problems"]] == [1, 2, 3]
    assert apply(422, {}, scope={})["field"] == "scope"
    second = node.create(name="new", metadata={"svc": "x"})
    assert f"{first} and {second}" in apply(409, {"name": "new"})["error"]
    assert len(node.client.schedules()) == 2


def test_what_the_front_door_would_spoil_is_applied_with_a_warning(sh):
    sh(f"route add guarded --upstream {sh.node.client.routes()[0].upstream} --role admin")
    write(entry("one", 'cron = "@yearly"\nrouteId = "guarded"\nheaders = {X-Key = "$key"}'), entry("two"))
    for said in (sh("diff -f m.toml", code=3), sh("apply -f m.toml")):
        refused, secret = [line for line in said.err.splitlines() if line.startswith("warning: ")]
        assert "one: The front door will refuse" in refused and "one: The secret key is missing" in secret


def test_an_entry_that_another_scope_would_prune_is_refused(offline):
    write(entry("mine", 'cron = "@yearly"\nmetadata = {team = "x"}'))
    write(entry("other"), name="n.toml", head=HEAD.replace('svc = "stations"', 'team = "x"'))
    assert "m.toml: entry 1 'mine': metadata: it also puts the entry in the scope of n.toml" in (
        offline("validate -f .", code=1).err
    )


def test_an_apply_that_stops_between_scopes_says_what_it_did(sh, monkeypatch):
    write(entry("one"))
    write(entry("two", 'cron = "@yearly"\nrouteId = "brief"'), name="n.toml", head=HEAD.replace("stations", "other"))
    sh("route add brief --upstream " + sh.node.client.routes()[0].upstream)
    apply = Client.apply

    def apply_while_the_route_goes(client, request):
        if not request.dry_run and request.scope == {"svc": "other"}:
            sh.node.client.delete_route("brief")
        return apply(client, request)

    monkeypatch.setattr(Client, "apply", apply_while_the_route_goes)
    said = sh("apply -f .", code=1)
    assert said.out == "+ one\n" and "apply again" in said.err and "n.toml: entry 1" in said.err


def test_every_problem_is_listed_with_its_file_entry_and_field(offline):
    write(
        entry("good"), entry("bad", 'cron = "61 * * * *"\nmethod = "GET"'), entry("typo", 'cron = "@daily"\npth = "/"')
    )
    write(entry("good"), entry("fast", 'every = "5s"'), name="n.toml", head="shedule = 1\n" + HEAD)
    Path("o.toml").write_text("[scope\n")
    Path("p.json").write_text('{"schedule": []}')
    lines = offline("validate -f .", code=1).err.splitlines()
    for start in [
        "m.toml: entry 2 'bad': cron:",
        "m.toml: entry 2 'bad': method:",
        "m.toml: entry 3 'typo': 'pth' is not a field; did you mean 'path'",
        "n.toml: 'shedule' is not a key",
        "n.toml: entry 1 'good': name:",
        "n.toml: entry 2 'fast': every:",
        "o.toml: not valid TOML",
        "p.json: scope:",
    ]:
        lines.remove(next(line for line in lines if line.startswith(f"error: {start}")))
    assert lines == []


def test_what_only_the_daemon_can_refuse_stops_every_scope_and_the_configuration(sh):
    write(entry("fine"), head=HEAD + '[[role]]\nname = "admin"\n')
    write(
        entry("fine"),
        entry("lost", 'cron = "@daily"\nrouteId = "nowhere"'),
        name="n.toml",
        head=HEAD.replace("stations", "b"),
    )
    assert sh("apply -f m.toml n.toml", code=1).err.startswith("error: n.toml: entry 2 'lost': routeId:")
    assert (stored(sh), sh.node.client.roles()) == ({}, [])


def test_defaults_and_a_file_saved_on_windows(sh):
    defaults = (
        'cron = "@daily"\ntimezone = "Asia/Tokyo"\nrole = "a"\nheaders = { A = "1", B = "1" }\nmetadata = { n = 1 }\n'
    )
    own = 'at = 2100-01-01T00:00:00Z\nroles = ["b"]\nheaders = { b = "2" }\nmetadata = { on = true }\ncatchUp = "1m"'
    text = f"\ufeff{HEAD}{defaults}[[schedule]]\n{entry('one', own)}\nbody = {{ z = 1.10, a = 2 }}\n"
    sh("apply -f - --meta env=prod", stdin=text.replace("\n", "\r\n"))
    view = stored(sh)["one"]
    assert (view.cron, view.roles, view.headers, view.catch_up) == (None, ["b"], {"A": "1", "b": "2"}, 60)
    assert (view.metadata, bytes(view.body)) == (
        {"n": "1", "on": "true", "svc": "stations", "env": "prod"},
        b'{"z":1.10,"a":2}',
    )


@pytest.mark.parametrize(
    ("body", "is_toml"),
    [
        (b'{"a":1.50,"t":{"\\u00e9":[1,{"b":"\\n"}]}}', True),
        (b'"text"', True),
        (b'{"a":null}', False),
        (b'{"t":{},"a":1}', False),
    ],
)
def test_an_export_applies_with_no_change(sh, body, is_toml):
    for number in "12":
        fields = {"cron": "@daily", "startAt": 4102444800.5, "headers": {"A": "$b"}, "paused": True}
        sh.node.create(body=Raw(body), metadata={"svc": "x", "n": number}, **fields)
    text = sh("export --meta svc=x").out
    assert (text.startswith('key = "n"'), "paused" in text) == (is_toml, False)
    assert len(sh.json("diff -f - --prune", stdin=text)["unchanged"]) == 2


def test_markdown_keeps_a_name_inside_its_fence(sh):
    write(entry("``` @everyone"))
    assert sh("diff -f m.toml -o markdown", code=3).out.endswith("\n\n````diff\n+ ``` @everyone\n````\n")


def test_the_examples(sh, service):
    example = (PROJECT / "examples/schedules.toml").read_text()
    schema = json.loads(sh("validate --schema").out)
    assert jsonschema_rs.is_valid(schema, tomli.loads(example))
    assert not jsonschema_rs.is_valid(schema, tomli.loads(example + "evry = 1"))
    Path("schedules").mkdir()
    Path("schedules/stations.toml").write_text(example.replace("http://127.0.0.1:8000", service.url))
    steps = yaml.safe_load((PROJECT / "examples/github-workflow.yml").read_text())["jobs"]["converge"]["steps"]
    variables = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "GITHUB_STEP_SUMMARY": "summary",
    }
    for step in steps[-2:]:
        subprocess.run([shutil.which("bash"), "-e", "-c", step["run"]], env=variables, check=True)
    assert "+ route stations-api\n+ station 42" in Path("summary").read_text()
    assert service.call().body == b'{"station":"42"}'
    sh("diff -f schedules --prune")


def test_configuration_is_passed_over_without_root(sh, monkeypatch):
    monkeypatch.setenv("MEERKAT_CONSOLE_TOKEN", sh.node.mint("operator").token)
    write(entry("one"), head=HEAD + '[[tenant]]\nid = "acme"\n')
    assert "passed over" in sh("apply -f m.toml").err
    assert (stored(sh).keys(), sh.node.client.tenants()) == ({"one"}, [])


@pytest.mark.parametrize("perimeter", [None, "viewer"])
@pytest.mark.parametrize("command", ["diff", "apply"])
def test_the_plan_says_which_configuration_its_token_cannot_apply(sh, monkeypatch, command, perimeter):
    monkeypatch.setenv("MEERKAT_CONSOLE_TOKEN", sh.node.mint(perimeter).token if perimeter else "")
    write(head=HEAD + '[[route]]\nid = "svc"\nupstream = "http://moved.test"\n')
    code = 3 if perimeter and command == "diff" else 0
    for output in ("text", "markdown"):
        assert "! route svc is passed over" in sh(f"{command} -f m.toml -o {output}", code=code).out
    assert [each["name"] for each in sh.json(f"{command} -f m.toml", code=code)["passedOver"]] == ["svc"]


def test_a_markdown_plan_holds_the_warnings(sh):
    write(entry("one", 'cron = "@yearly"\nheaders = {X-Key = "$key"}'))
    assert "! one: The secret key is missing" in sh("diff -f m.toml -o markdown", code=3).out
