"""What people type the first time."""

import pytest
import typer

from meerkatctl.cli.framework.groups import TASKS
from meerkatctl.cli.main import build

NEW = "schedule create job --route svc"


def test_local_times_and_durations_in_words(sh):
    made = sh.json(f"{NEW} --at '2040-01-05 09:00' --timezone Europe/Paris --timeout '5 seconds'")
    assert (made["at"], made["timeout"], made.get("timezone")) == ("2040-01-05T08:00:00Z", "PT5S", None)
    assert sh.json("schedule update job --every '2 hours' --catch-up 5min")["catchUp"] == 300
    sh.node.rows(made["id"], 1)
    assert len(sh.json("runs --since yesterday")) == 1 and sh.json("runs --until yesterday") == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--at '2040-03-25 02:30' --timezone Europe/Paris", "does not exist"),
        ("--at '2040-10-28 02:30' --timezone Europe/Paris", "2040-10-28T02:30:00+02:00 or 2040-10-28T02:30:00+01:00"),
        ("--at '2040-01-05 09:00'", "add --timezone"),
        ("--every '1 month'", "use cron"),
        (
            "--in 1h --route http://me:pw@shop.internal:8000/jobs",
            "route add NAME --upstream http://shop.internal:8000,",
        ),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(sh, flags, cause):
    assert cause in sh(f"{NEW} {flags}", code=1).err


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("--every 1d --timezone Europe/Paris", "--cron '0 9 * * *' --timezone Europe/Paris"),
        ("--every 1d --start-at 2020-01-01T09:00:00Z", "does not line up"),
        ("--at 2020-01-01T09:00:00Z", "goes out at once"),
    ],
)
def test_a_likely_mistake_gets_a_warning(sh, flags, warning):
    assert warning in sh(f"{NEW} {flags}").err


def test_a_name_that_exists_is_warned_of_and_an_upsert_is_not(sh):
    assert all("warning" not in sh(f"{NEW} --in 1h --upsert cart=1").err for _ in range(2))
    [first] = sh.json("schedule list")
    assert f"schedule update {first['id']}" in sh(f"{NEW} --in 1h").err


def test_meta_narrows_any_reference(sh):
    one, two = (sh.json(f"{NEW} --in 1h --meta svc=shop --meta cart={cart}")["id"] for cart in (1, 2))
    refusal = sh("why job", code=1).err
    assert "cart=1" in refusal and "cart=2" in refusal and "svc=shop" not in refusal
    for command in ("why", "next", "runs", "schedule history", "schedule pause", "replay --undone"):
        sh(f"{command} job --meta cart=2")
    assert sh.json("schedule update job --meta cart=1 --path /x")["id"] == one
    assert sh.json("schedule show job --meta cart=2")["paused"]
    assert sh("schedule delete job --meta cart=2 -y -o ids").out == f"{two}\n"
    assert "with that metadata" in sh(f"schedule show {one} --meta cart=2", code=1).err


@pytest.mark.parametrize("command", ["schedule pause", "schedule list", "runs", "replay --undone"])
def test_a_filter_that_names_nothing_is_an_error(sh, command):
    assert "did you mean 'svc'" in sh(f"{command} --route svcc", code=1).err
    assert "no organisation 'acme'" in sh(f"{command} --tenant acme", code=1).err


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("list", "schedule list"),
        ("schedule runs close", "runs"),
        ("routes", "route list"),
        ("route create x", "route add"),
        ("schedule rm x", "schedule delete"),
        ("shedule list", "schedule"),
    ],
)
def test_the_command_that_was_meant_is_suggested(offline, typed, meant):
    assert f"did you mean: meerkatctl {meant}\n" in offline(typed, code=2).err


def test_help_has_every_command_under_a_task(offline):
    assert sorted(name for names in TASKS.values() for name in names) == sorted(
        typer.main.get_command(build()).commands
    )
    assert "Deal with failures:\n  alert" in offline("--help").out


def test_a_viewer_plans_a_manifest_with_variables(sh, tmp_path, monkeypatch):
    (file := tmp_path / "s.toml").write_text(
        'scope = {env = "{{env}}"}\n[[schedule]]\nname = "{{ name }}"\nrouteId = "svc"\nin = "1h"\n'
    )
    flags = f"-f {file} --var env=prod --var 'name=a\"b'"
    assert "add --var name=VALUE" in sh(f"apply -f {file} --var env=prod", code=1).err
    assert "add --var env=VALUE" in sh(f"diff -f {file}", code=1).err
    with monkeypatch.context() as as_viewer:
        viewer = sh.node.mint("viewer").token
        as_viewer.setenv("MEERKAT_CONSOLE_TOKEN", viewer)
        as_viewer.delenv("MEERKAT_URL"), as_viewer.delenv("MEERKAT_TOKEN")
        assert '+ a"b' in sh(f"diff {flags}", code=3).out
        request = {"scope": {"a": "b"}, "schedules": [sh.node.payload()]}
        assert sh.node.http(viewer, console=True).post("/api/schedules/apply", json=request).status_code == 403
    sh(f"apply {flags}")
    sh.node.leap(60_000)
    sh(f"diff {flags}")
    assert [each["metadata"] for each in sh.json("schedule list")] == [{"env": "prod"}]


def test_an_upsert_says_when_it_took_over_another_job(sh):
    assert sh(f"{NEW} --in 1h --upsert cart=2").out.startswith("created")
    sh(f"{NEW} --in 1h --meta svc=shop --meta cart=1")
    done = sh(f"{NEW} --in 1h --upsert cart=1")
    assert done.out.startswith("replaced") and "lost the metadata svc" in done.err


def test_booking_a_hold_does_not_lift_the_one_in_force_unasked(sh):
    sh("route hold svc")
    assert "is held now" in sh("route hold svc --from '2040-01-01 02:00' --for 2h", code=2).err
    assert sh.node.client.route("svc").hold.until is None
