import json
import os
import pty
import re
import subprocess
import sys

import pytest
from rich.cells import cell_len

from meerkatctl.client import Filters, Report
from meerkatctl.client.following import Tail
from tests.support.process import MEERKATCTL
from tests.support.waiting import free_port

CREATE = "schedule create job --route svc"


def test_every_flag_reaches_its_field_and_the_payload_recreates_it(sh):
    sh("tenant add acme")
    flags = """--path /x --cron @daily --timezone Europe/Paris --jitter 90m --start-at 2100-01-01T00:00:00Z -X put
        --end-at 4200000000 --role a,b --role c --tenant acme -H 'X-A: 1: 2' --body - --content-type a/b --meta k=v=w
        --description why --catch-up 1h30m --timeout 5s --overlap allow --on-missing-target skip"""
    assert "2100-01-0" in sh(f"{CREATE} {flags}", stdin='\ufeff{"b": 1.10,\r\n "a": 2}').out
    payload = sh("schedule show job --payload").out
    assert '"b": 1.10' in payload
    assert json.loads(payload) == {
        "name": "job",
        "description": "why",
        "routeId": "svc",
        "path": "/x",
        "method": "PUT",
        "roles": ["a", "b", "c"],
        "tenantId": "acme",
        "headers": {"X-A": "1: 2"},
        "body": {"b": 1.1, "a": 2},
        "contentType": "a/b",
        "metadata": {"k": "v=w"},
        "cron": "@daily",
        "timezone": "Europe/Paris",
        "startAt": 4102444800,
        "jitter": "PT1H30M",
        "endAt": 4200000000,
        "catchUp": 5400,
        "timeout": "PT5S",
        "overlap": "allow",
        "onMissingTarget": "skip",
    }
    copy = sh("schedule create -f - -o ids", stdin=payload).out.strip()
    assert sh(f"schedule show {copy[:10]} --payload").out == payload
    assert copy in sh("schedule delete job --yes", code=1).err
    assert len(sh.json("schedule list")) == 2


def test_update_changes_only_what_is_given(sh):
    sh(f"{CREATE} --cron @daily --timezone Asia/Tokyo --meta a=1 --meta b=2 -H 'X-A: 1' --text hi --paused")
    view = sh.json("schedule update job --in 2h --meta c=3 --unset meta.a -H 'x-a: 2' --name new")
    kept = [view.get(field) for field in ("name", "cron", "timezone", "metadata", "headers", "body", "paused")]
    assert kept == ["new", None, None, {"b": "2", "c": "3"}, {"x-a": "2"}, "hi", True]
    assert "body" not in sh.json("schedule update new --unset body")


def test_create_warns_without_refusing_and_can_be_repeated(sh, service):
    sh("route update svc --role fetch")
    for _ in range(2):
        warnings = sh(f"{CREATE} --cron '*/7 * * * *' -H 'X-Key: $key' --idempotency-key once").err
    assert all(sign in warnings for sign in ("*/7", "wants the role fetch", "secret key is missing"))
    assert len(sh.json("schedule list")) == 1


def test_wait_follows_the_chain_and_exits_by_its_end(sh, service):
    def reports_first(handler):
        job, run = handler.headers["Meerkat-Job"], handler.headers["Meerkat-Job-Run"]
        sh.node.client.report(job, Report(run=run, state="done", detail="12 rows"))
        return 202

    sh(f"{CREATE} --cron @yearly")
    service.answers(503, reports_first, 500)
    assert sh.json("schedule run job --wait")["detail"] == "12 rows"
    failed = sh.json("schedule run job --wait", code=1)
    service.answers(200)
    assert sh("replay --route svc --since 1h --dry-run -o ids").out.split() == [failed["id"]]
    assert sh.json("replay --route svc --since 1h --wait")[0]["ofRun"] == failed["id"]
    assert sh.json("replay --route svc --since 1h") == []
    sh(f"replay {failed['id']} --wait")
    chain = [line.split("\t")[4] for line in sh("runs job").out.splitlines()]
    assert chain == ["replay of #3", "replay of #3", "run now", "retry of #1", "run now"]
    assert len(sh.json("runs --state failed")) == 2


def test_a_tail_gives_each_new_run_once(sh):
    node = sh.node
    node.rows(node.create(), 1)
    tail = Tail(node.client, None, Filters())
    [row] = node.rows(node.create(), 1)
    assert (tail.fresh(), tail.fresh()) == ([row], [])


def test_pause_resume_cancel_and_delete(sh, service):
    service.answers(service.hold())
    sh(f"{CREATE} --every 1h --meta svc=a")
    sh("schedule create other --route svc --in 1h")
    service.call()
    sh("schedule pause --meta svc=a --note upgrade --for 2h")
    assert "paused by root (upgrade)" in sh("why job").out
    sh("schedule cancel job")
    sh("schedule pause other unknown", code=1)
    assert [view["state"] for view in sh.json("schedule list")] == ["paused", "waiting"]
    assert sh.json("schedule resume job --skip-missed")[0]["lastState"] == "cancelled"
    assert [turn.get("estimated") for turn in sh.json("next job -n 2")] == [None, True]
    assert "--yes" in sh("schedule delete job", code=2).err
    sh("schedule delete --state waiting --yes")
    assert sh("schedule list").out == ""


@pytest.mark.parametrize("width", [60, 80, 200])
def test_outside_text_is_only_text_and_tables_fit(sh, service, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setenv("NO_COLOR", "1")
    service.answers((500, {}, b"[/bold] " + b"word " * 50 + b"end"))
    name = "job [/jobs/close] 締め" * 3
    sh.node.rows(job := sh.node.create(name=name, description="\x1b[2J\x9b", every="PT1H"), 1)
    for line in ("schedule list", "runs", f"runs {job}", f"why {job}", "status"):
        shown = sh(line, terminal=True).out
        assert max(map(cell_len, shown.splitlines())) <= width and "\x1b" not in shown, shown
    assert "word end" in " ".join(sh("runs", terminal=True).out.split())
    assert r"\x1b[2J\x9b" in sh(f"schedule show {job}").out and "\x9b" not in sh(f"schedule show {job} -o json").out
    columns = sh("schedule list").out.split("\t")
    assert columns[1] == name and re.fullmatch(r"[\d-]+T[\d:]+Z", columns[5])


def test_roots_work(sh, service):
    sh("role add admin --implies fetch,purge")
    sh("tenant add acme --timezone Europe/Paris --hours 'mon-wed 8:00-18:00'")
    add = f"route add shop --upstream {service.url} --endpoint 'DELETE /a/**=purge' --identity jwt --timeout 5s"
    sh(add), sh(add)
    assert "--replace" in sh(f"route add shop --upstream {service.url}/moved", code=1).err
    route = sh.json("route update shop --max-concurrent 8 --unset timeout")
    assert (route["endpoints"], route["identity"], route["maxConcurrent"], route.get("timeout")) == (
        [{"method": "DELETE", "path": "/a/**", "roles": ["purge"]}], "jwt", 8, None,
    )  # fmt: skip
    assert "hunter2" not in sh("secret set key hunter2", code=2).err
    assert "did you mean 'shop'" in sh("secret set key --route shpo", stdin="one\r\n").err
    assert sh.json("secret set key", stdin="two\n")["routes"] == ["shpo"]
    assert sh("token create ci --route shop --expires-in 1d").out.startswith("mk_")
    assert sh.json("retention 90d") == {"retentionDays": 90}
    for noun, name, sign in [
        ("role", "admin", "admin,fetch,purge"),
        ("secret", "key", "shpo"),
        ("tenant", "acme", "MON,TUE,WED 08:00-18:00"),
        ("route", "shop", "jwt"),
        ("token", "ci", "routes=shop"),
    ]:
        assert sign in sh(f"{noun} list").out
        sh(f"{noun} {'revoke' if noun == 'token' else 'delete'} {name} --yes")
        assert sign not in sh(f"{noun} list").out
    assert sh.json("audit -n 1")[0]["action"] == "token.revoke"


def test_contexts_and_variables_are_never_mixed(sh, monkeypatch):
    context = sh.node.client.context
    sh(f"context add prod --url {context.url} --token - --timezone Asia/Tokyo", stdin=f"{context.token}\n")
    sh(f"context add away --console-url http://127.0.0.1:{free_port()} --console-token x")
    assert context.token not in sh("context list -o json").out
    monkeypatch.delenv("MEERKAT_URL"), monkeypatch.delenv("MEERKAT_TOKEN")
    assert "internal plane" in sh(f"{CREATE} --cron @daily", code=1).err
    assert "JST" in sh(f"--context prod {CREATE} --cron @daily").out
    monkeypatch.delenv("MEERKAT_CONSOLE_URL")
    assert "MEERKAT_CONSOLE_URL is not" in sh("schedule list", code=1).err
    monkeypatch.delenv("MEERKAT_CONSOLE_TOKEN")
    assert len(sh.json("schedule list")) == 1
    sh("context use away")
    sh("schedule list", code=4)
    sh("schedule list --context prod")
    sh("context remove away")
    assert "no daemon is known" in sh("status", code=4).err


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("schedul list", 2, "Did you mean 'schedule'"),
        (CREATE, 2, "--every"),
        (f"{CREATE} --every 1h --cron @daily", 2, "keep one"),
        (f"{CREATE} --every 90", 1, "--every: '90' is not a duration"),
        (f"{CREATE} --every 1h --body hello", 1, "--text"),
        (f"{CREATE} --every 1h --body @missing.json", 1, "cannot read"),
        (f"{CREATE} --every 1h -H bad", 2, "Name: value"),
        ("schedule create job --route svx --in 1h", 1, "did you mean 'svc'"),
        ("schedule pause", 2, "filters"),
        ("schedule list --meta 'a=~('", 1, "RE2"),
        ("schedule show ../status", 1, "no schedule"),
        ("route show ..", 1, "no route"),
        ("next --cron '*/90 * * * *'", 1, "use every"),
    ],
)
def test_an_error_is_a_line_or_two(sh, line, code, cause):
    done = sh(line, code=code)
    assert cause in done.err and len(done.err.splitlines()) <= 2 and not done.out


def test_next_needs_no_daemon(offline):
    line = "next --cron '30 2 * * *' --timezone Europe/Paris --after 2027-03-27T12:00:00Z -n 1"
    assert offline.json(line) == ["2027-03-28T01:00:00Z"]
    assert offline(line, terminal=True).out.startswith("Sun 2027-03-28 03:00:00 CEST")


def test_a_client_command_loads_only_what_it_uses(sh):
    script = (
        "import sys; from meerkatctl.cli.main import run; run(['schedule', 'list', '-o', 'json']); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "httpx" in loaded and loaded.isdisjoint(
        {"aiohttp", "peewee", "textual", "croniter", "re2", "meerkat_daemon"}
    )


@pytest.fixture
def paused_by_two(sh):
    """Of four schedules, the night shift has paused two and root one."""
    node = sh.node
    jobs = [node.create(name=name, cron="@yearly") for name in "abcd"]
    night = node.http(node.mint("operator", name='night "shift"').token, console=True)
    for job in jobs[:2]:
        night.post(f"/api/schedules/{job}/pause", json={"note": "upgrade"})
    node.client.pause(jobs[2], note="corrupts data")
    return lambda: [view.name for view in node.client.schedules(Filters(state="paused"))]


def test_a_bulk_resume_counts_and_names_the_pauses_that_it_lifted(sh, paused_by_two):
    assert sh("schedule resume --route svc").err.splitlines() == [
        "resumed 3 schedules: 'a', 'b' and 'c'",
        '  lifted: 2 paused by night "shift": upgrade',
        "  lifted: 1 paused by root: corrupts data",
    ]
    assert "resumed 0 schedules" in sh("schedule resume d").err


def test_paused_by_narrows_a_resume(sh, paused_by_two):
    assert sh.json("schedule resume --route svc --paused-by night") == []
    assert len(sh.json("""schedule resume --paused-by 'night "shift"'""")) == 2
    sh("schedule resume c --paused-by nobody")
    assert paused_by_two() == ["c"]


def test_on_a_terminal_a_resume_asks_when_the_pauses_differ(sh, paused_by_two):
    near, far = pty.openpty()
    os.write(near, b"n\n")
    done = subprocess.run([*MEERKATCTL, "schedule", "resume", "--route", "svc"], stdin=far, stderr=far, check=False)
    asked = os.read(near, 4096).decode()
    os.close(near), os.close(far)
    assert "These pauses differ" in asked and (done.returncode, paused_by_two()) == (1, ["a", "b", "c"])


def test_a_bulk_pause_counts_only_what_it_paused(sh, paused_by_two):
    said = sh("schedule pause --route svc").err
    assert said.startswith("paused 'd'\n") and "left alone: 1 paused by root: corrupts data" in said
