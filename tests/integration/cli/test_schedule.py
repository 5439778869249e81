import json

import pytest

from meerkatctl.client import Client
from tests.support.commands import CREATE


@pytest.fixture
def created_with_every_flag(sh):
    sh("tenant add acme")
    flags = """--path /x --cron @daily --timezone Europe/Paris --jitter 90m --start-at 2100-01-01T00:00:00Z -X put
        --end-at 4200000000 --role a,b --role c --tenant acme -H 'X-A: 1: 2' --body - --content-type a/b --meta k=v=w
        --description why --catch-up 1h30m --timeout 5s --overlap allow --on-missing-target skip"""
    return sh(f"{CREATE} {flags}", stdin='\ufeff{"b": 1.10,\r\n "a": 2}')


def test_every_flag_reaches_its_field(sh, created_with_every_flag):
    assert "2100-01-0" in created_with_every_flag.out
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


def test_a_shown_payload_recreates_its_schedule(sh, created_with_every_flag):
    payload = sh("schedule show job --payload").out
    copy = sh("schedule create -f - -o ids", stdin=payload).out.strip()
    assert sh(f"schedule show {copy[:10]} --payload").out == payload


def test_a_name_that_two_schedules_share_deletes_neither(sh):
    sh(f"{CREATE} --cron @daily")
    copy = sh(f"{CREATE} --cron @daily -o ids").out.strip()
    assert copy in sh("schedule delete job --yes", code=1).err
    assert len(sh.json("schedule list")) == 2


def test_update_changes_only_what_is_given(sh):
    sh(f"{CREATE} --cron @daily --timezone Asia/Tokyo --meta a=1 --meta b=2 -H 'X-A: 1' --text hi --paused")
    view = sh.json("schedule update job --in 2h --meta c=3 --unset meta.a -H 'x-a: 2' --name new")
    kept = [view.get(field) for field in ("name", "cron", "timezone", "metadata", "headers", "body", "paused")]
    assert kept == ["new", None, None, {"b": "2", "c": "3"}, {"x-a": "2"}, "hi", True]
    assert "body" not in sh.json("schedule update new --unset body")
    assert "nothing to change" in sh("schedule update new", code=2).err


def test_unset_ignores_the_case_of_a_header_but_not_of_a_metadata_key(sh):
    sh(f"{CREATE} --cron @daily --meta team=a --meta Team=b -H 'x-debug: 1'")
    view = sh.json("schedule update job --unset meta.team --unset header.X-Debug")
    assert (view["metadata"], view.get("headers", {})) == ({"Team": "b"}, {})


def test_an_empty_flag_for_a_field_is_its_default(sh):
    view = sh.json(f"{CREATE} --cron @daily --jitter '' --end-at '' --tenant ''")
    assert not view.keys() & {"jitter", "endAt", "tenantId"}


def test_a_create_succeeds_although_its_service_deletes_it_at_once(sh, monkeypatch):
    why = Client.why
    monkeypatch.setattr(Client, "why", lambda client, job: client.delete(job) or why(client, job))
    assert sh(f"{CREATE} --in 0s").out.startswith("created")


def test_create_warns_without_refusing_and_warns_again_when_repeated(sh):
    sh("route update svc --role fetch")
    for _ in range(2):
        warnings = sh(f"{CREATE} --cron '*/7 * * * *' -H 'X-Key: $key' --idempotency-key once").err
    assert all(sign in warnings for sign in ("*/7", "wants the role fetch", "secret key is missing"))
    assert len(sh.json("schedule list")) == 1


@pytest.fixture
def one_in_flight(sh, service):
    """`job` is in the middle of a call, and `other` waits."""
    service.answers(service.hold())
    sh(f"{CREATE} --every 1h --meta svc=a")
    sh("schedule create other --route svc --in 1h")
    service.call()


def test_a_pause_by_filter_keeps_who_and_why(sh, one_in_flight):
    sh("schedule pause --meta svc=a --note upgrade --for 2h")
    assert "paused by root (upgrade)" in sh("why job").out
    assert [view["state"] for view in sh.json("schedule list")] == ["paused", "waiting"]


def test_a_pause_that_names_an_unknown_schedule_pauses_none(sh, one_in_flight):
    sh("schedule pause --meta svc=a --note upgrade --for 2h")
    sh("schedule pause other unknown", code=1)
    assert [view["state"] for view in sh.json("schedule list")] == ["paused", "waiting"]


def test_a_schedule_cancelled_during_a_pause_resumes_with_its_coming_turns(sh, one_in_flight):
    sh("schedule pause --meta svc=a --note upgrade --for 2h")
    sh("schedule cancel job")
    assert sh.json("schedule resume job --skip-missed")[0]["lastState"] == "cancelled"
    assert [turn.get("estimated") for turn in sh.json("next job -n 2")] == [None, True]


def test_a_delete_away_from_a_terminal_needs_yes(sh):
    sh(f"{CREATE} --in 1h")
    assert "--yes" in sh("schedule delete job", code=2).err


def test_a_delete_by_filter_takes_every_match(sh):
    sh(f"{CREATE} --cron @yearly")
    sh("schedule create other --route svc --in 1h")
    sh("schedule delete --state waiting --yes")
    assert sh("schedule list").out == ""
