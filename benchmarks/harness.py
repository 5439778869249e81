"""What the benchmarks share: a daemon with default settings, and ways to load and measure it."""

import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from meerkatctl.client import ApplyRequest, Route, json_body
from meerkatctl.core.moments import rfc3339
from tests.support.process import Process

BURST = 10_000


@contextmanager
def daemon(sink, db=None):
    with TemporaryDirectory() as home, Process(Path(home), db=db) as process:
        process.client.put_route(Route(id="sink", upstream=sink.url))
        yield process


def load(client, scope, entries):
    schedules = [json_body({"routeId": "sink", "path": f"/{entry['name']}"} | entry) for entry in entries]
    client.apply(ApplyRequest(scope={"bench": scope}, schedules=schedules))


def at(moment):
    return rfc3339(round(moment * 1000))


def sleep_until(moment):
    if moment < time.time():
        raise RuntimeError("loading took so long that calls fell due during it; run again on a quieter machine")
    time.sleep(moment - time.time())


def burst_rate(sink, due, calls=BURST):
    """Calls a second, from the moment that they fell due to the last arrival. Each must have come exactly once."""
    sleep_until(due)
    sink.wait_for(calls)
    time.sleep(0.5)
    arrivals = sink.take()
    assert len(arrivals) == calls and set(Counter(each.path for each in arrivals).values()) == {1}, "a call came twice"
    assert min(each.at for each in arrivals) >= due - 0.001, "a call came early"
    return calls / (max(each.at for each in arrivals) - due)
