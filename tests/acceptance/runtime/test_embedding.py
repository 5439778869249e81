"""The daemon inside another program."""

import asyncio
import subprocess
import sys

import httpx
import pytest

from meerkat_daemon import Daemon, Settings
from meerkat_daemon.engine.clock import Clock
from tests.support.waiting import is_listening

FORKS = """
import os
from meerkat_daemon.ids import new_id, new_run_id
for _ in range(2):
    if os.fork() == 0:
        print(new_id("node"), new_run_id(1, 0), flush=True)
        os._exit(0)
    os.wait()
"""


def test_identifiers_differ_after_a_fork():
    assert len(set(subprocess.check_output([sys.executable, "-c", FORKS]).split())) == 4


class BreakingClock(Clock):
    broken_for = None

    def call_later(self, delay, callback):
        task = asyncio.current_task()
        if task and task.get_coro().__qualname__ == self.broken_for:
            raise LookupError("the clock broke")
        return super().call_later(delay, callback)


@pytest.mark.parametrize("loop", ["Loop.run", "Watcher.run"])
def test_a_daemon_that_fails_raises_the_cause_and_releases_its_port_and_its_file(tmp_path, loop):
    settings, clock = Settings(data_dir=tmp_path, internal_port=0, console_port=0, backstop=10), BreakingClock()
    daemon = Daemon(settings, clock=clock).__enter__()
    with daemon.client() as client:
        port = httpx.URL(client.context.url).port
    clock.broken_for = loop
    for end in (daemon.wait, daemon.__exit__):
        with pytest.raises(LookupError, match="the clock broke"):
            end()
    assert not is_listening(port)
    with Daemon(settings):
        pass
