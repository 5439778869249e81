"""Launchers are real processes."""

import os
import signal

import pytest

from meerkat_daemon import Launcher
from tests.support.process import MEERKATCTL
from tests.support.targets import aim, is_alive, pids_in
from tests.support.waiting import until

ETL = {"launcher": "etl"}


@pytest.fixture
def launching(start_node, db, tmp_path, monkeypatch):
    """The runs of `etl` fail with their listener's process id, and with the vault key if it has leaked."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEERKAT_VAULT_KEY", "the daemon's own")
    listener = (*MEERKATCTL, "listen", "--", "sh", "-c", 'echo "$PPID$MEERKAT_VAULT_KEY" >&2; exit 1')
    launchers = {
        "etl": Launcher(listener),
        "guarded": Launcher(listener, roles=("admin",)),
        "absent": Launcher(("./no-such-program",)),
        "dies": Launcher(("sh", "-c", "echo bad config >&2; exit 2")),
    }
    node = start_node(db=db, launchers=launchers)
    node.client.put_mob("ops")
    return node


def said(node, target):
    return node.rows(aim(node, target), 1)[0].detail


def process_of(node, target):
    return int(said(node, target).removeprefix("exit 1: "))


def test_a_launcher_keeps_its_process_until_the_daemon_stops(launching):
    first = process_of(launching, ETL)
    assert process_of(launching, ETL) == first
    launching.stop()
    assert not is_alive(first)


def test_a_helper_gets_a_process_of_its_own_for_one_run(launching):
    kept = process_of(launching, ETL)
    helpers = {process_of(launching, {"mob": "ops", "helper": "etl"}) for _ in range(2)}
    until(lambda: not any(map(is_alive, helpers)))
    assert len({kept, *helpers}) == 3


def test_a_launcher_whose_process_was_killed_starts_another(launching):
    os.kill(first := process_of(launching, ETL), signal.SIGKILL)
    until(lambda: not launching.client.sessions())
    last = process_of(launching, ETL)
    assert last != first
    launching.stop()
    assert not is_alive(last)


def test_a_launchers_role_rule_turns_a_run_away(launching):
    assert "wants the role admin" in said(launching, {"launcher": "guarded"})


def test_a_launcher_that_cannot_start_is_named(launching):
    assert "cannot start ./no-such-program" in said(launching, {"launcher": "absent"})


def test_a_launcher_that_dies_leaves_its_exit_and_its_last_words(launching):
    assert said(launching, {"launcher": "dies"}).endswith("exit 2: bad config")


def test_a_slow_launcher_outlives_a_hasty_run_and_its_children_do_not_hide_its_death(start_node, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = 'until [ -e go ]; do sleep 0.05; done; sleep 600 & echo $$ $! > pids; exec "$@" listen -- true'
    node, etl = start_node(launchers={"etl": Launcher(("sh", "-c", script, "sh", *MEERKATCTL))}), {"launcher": "etl"}
    patient, hasty = aim(node, etl), aim(node, etl, timeout="PT0.1S")
    assert "did not attach" in node.rows(hasty, 1)[0].detail
    (tmp_path / "go").touch()
    assert node.rows(patient, 1)[0].state == "done"
    listener, background = pids_in(tmp_path / "pids")
    os.kill(listener, signal.SIGKILL)
    until(lambda: not is_alive(background))
    assert node.rows(aim(node, etl), 1)[0].state == "done"
    assert node.client.get(hasty).state != "finished"
