"""The dashboard as a process on a terminal of 200x50."""

import os
import pty
import select
import subprocess
import termios
import time
from contextlib import contextmanager
from statistics import median

from benchmarks import harness
from tests.support.process import MEERKATCTL


def run(sink, postgres):
    for count in (10, 100_000):
        with harness.daemon(sink) as daemon:
            harness.fill(daemon.client, count)
            yield f"opening, {count:,} stored", f"{median(_opening(daemon) for _ in range(3)):,.0f} ms"
            with _terminal(daemon) as (_, near):
                _read(near, seconds=2)
                yield f"a key, {count:,} stored", _key_presses(near, 2)
            if count > 10:
                yield from _in_use(sink, daemon)


def _opening(daemon):
    started = time.perf_counter()
    with _terminal(daemon):
        return (time.perf_counter() - started) * 1000


def _in_use(sink, daemon):
    with _terminal(daemon) as (child, near):
        _read(near, seconds=2)
        before = harness.cpu_seconds(child.pid)
        _read(near, seconds=10)
        yield "idle", f"{(harness.cpu_seconds(child.pid) - before) * 10:.1f}% of a core"
        start, rate, seconds = time.time() + 6, 2000, 10
        entries = ({"name": f"z-{n}", "at": harness.at(start + n / rate)} for n in range(rate * seconds))
        harness.load(daemon.client, "flood", entries)
        _read(near, seconds=start - time.time())
        yield f"a key, while {rate:,} runs end each second", _key_presses(near, seconds - 1)
        sink.wait_for(rate * seconds)
        sink.take()


def _key_presses(near, seconds):
    """From pressing Space to seeing the count of marks."""
    lengths, deadline = [], time.time() + seconds
    while time.time() < deadline:
        os.write(near, b" ")
        lengths.append(harness.timed(lambda: _read(near, until=f"* {len(lengths) + 1} marked".encode())))
        _read(near, seconds=0.2)
    os.write(near, b"\x1b")
    _read(near, seconds=0.5)
    return f"median {median(lengths):.0f} ms, worst {max(lengths):.0f} ms"


@contextmanager
def _terminal(daemon):
    context = daemon.client.context
    variables = {"MEERKAT_CONSOLE_URL": context.console_url, "MEERKAT_CONSOLE_TOKEN": context.console_token}
    near, far = pty.openpty()
    termios.tcsetwinsize(far, (50, 200))
    environment = os.environ | variables | {"TERM": "xterm-256color"}
    with subprocess.Popen([*MEERKATCTL, "dashboard"], stdin=far, stdout=far, stderr=far, env=environment) as child:
        try:
            _read(near, until=b"stored-0")
            yield child, near
        finally:
            child.kill()
            os.close(near), os.close(far)


def _read(near, until=None, seconds=30):
    seen, deadline = b"", time.time() + seconds
    while (left := deadline - time.time()) > 0:
        if select.select([near], [], [], left)[0]:
            seen = seen[-100:] + os.read(near, 1 << 16)
            if until and until in seen:
                return
    assert until is None, f"{until} did not appear"
