import os
import pty
import subprocess

import pytest

from meerkatctl.client import Filters
from meerkatctl.core.values.durations import HOUR
from tests.support.process import MEERKATCTL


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


def test_a_paused_schedule_that_is_silent_is_found_by_that_state(sh):
    job = sh.node.create(cron="@hourly", expectWithin="PT2H", paused=True)
    sh.node.leap(4 * HOUR)
    assert "were paused already" in sh("schedule pause --state silent").err
    sh.node.create(cron="@yearly")
    assert sh("schedule resume --state silent,waiting -o ids").out.split() == [job]
    assert not sh.node.client.get(job).paused
