"""Launchers are real processes."""

import os
import signal

from meerkat_daemon import Launcher
from tests.support.process import MEERKATCTL
from tests.support.targets import aim, is_alive, pids_in
from tests.support.waiting import until


def test_launchers_and_helpers(start_node, db, tmp_path, monkeypatch):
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

    def said(target):
        return node.rows(aim(node, target), 1)[0].detail

    def process_of(target):
        return int(said(target).removeprefix("exit 1: "))

    first = process_of({"launcher": "etl"})
    assert process_of({"launcher": "etl"}) == first
    helpers = {process_of({"mob": "ops", "helper": "etl"}) for _ in range(2)}
    until(lambda: not any(map(is_alive, helpers)))
    os.kill(first, signal.SIGKILL)
    until(lambda: not node.client.sessions())
    assert len({first, *helpers, last := process_of({"launcher": "etl"})}) == 4
    assert "wants the role admin" in said({"launcher": "guarded"})
    assert "cannot start ./no-such-program" in said({"launcher": "absent"})
    assert said({"launcher": "dies"}).endswith("exit 2: bad config")
    node.stop()
    assert not is_alive(last)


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
