"""10,000 schedules fall due at one moment."""

import asyncio
import shutil
import time
from collections import Counter

import uvloop

from benchmarks import harness
from benchmarks.harness import BURST
from meerkatctl.client import Filters, Route
from meerkatctl.system.caller import Caller, Request

_SECONDS_TO_LOAD = {"apscheduler": 30, "pgqueuer": 5, "graphile": 5, "bullmq": 5}
_DRESSED = "SQLite with cron, a JWT and a vault header"
_RATIOS = [
    ("SQLite", "APScheduler"),
    ("SQLite", "BullMQ"),
    ("Postgres", "pgqueuer"),
    ("Postgres", "graphile-worker"),
    (_DRESSED, "SQLite"),
]


def run(sink, postgres):
    """The machine's speed changes within seconds, so each contender runs next to those that it is compared with."""
    contenders = {
        "APScheduler": lambda: of_peer("apscheduler", sink),
        "SQLite": lambda: single_dates(sink),
        _DRESSED: lambda: dressed(sink),
        "BullMQ": lambda: _of_bullmq(sink),
        "pgqueuer": lambda: of_peer("pgqueuer", sink, postgres.new_database()),
        "Postgres": lambda: single_dates(sink, postgres.new_database()),
        "graphile-worker": lambda: of_peer("graphile", sink, postgres.new_database()),
        "the bare HTTP client": lambda: uvloop.run(_bare_client(sink)),
    }
    if not (harness.NODE_PEERS / "node_modules").exists():
        del contenders["graphile-worker"], contenders["BullMQ"]
    elif not shutil.which("redis-server"):
        del contenders["BullMQ"]
    yield from harness.compared(harness.in_turns(contenders, 2 * harness.ROUNDS - 1), _RATIOS)


def single_dates(sink, db=None, routes=0):
    """With `routes`, they are spread over that many."""
    with harness.daemon(sink, db, routes) as daemon:
        return rate_on(daemon, sink, routes)


def rate_on(daemon, sink, routes=0, scope="burst"):
    due = round(time.time() + 5, 1)
    entries = [{"name": f"job-{n}", "at": harness.at(due)} for n in range(BURST)]
    for number, entry in enumerate(entries if routes else ()):
        entry["routeId"] = f"route-{number % routes}"
    harness.load(daemon.client, scope, entries)
    return _recorded(daemon, harness.burst_rate(sink, due), scope)


def dressed(sink):
    with harness.daemon_before_a_minute(sink) as (daemon, minute, due):
        daemon.client.put_route(Route(id="sink", upstream=sink.url, identity="jwt"))
        daemon.client.put_secret("key", "a value from the vault")
        fields = {
            "cron": "* * * * *",
            "timezone": "Europe/Paris",
            "startAt": minute,
            "role": "r",
            "headers": {"X-Key": "$key"},
        }
        harness.load(daemon.client, "burst", ({"name": f"job-{n}"} | fields for n in range(BURST)))
        return _recorded(daemon, harness.burst_rate(sink, due))


def _recorded(daemon, rate, scope="burst"):
    rows = daemon.client.runs(filters=Filters(meta={"bench": scope}), limit=None)
    states = Counter(row.state for row in rows)
    assert states == {"done": BURST}, f"each run should have one history row, but there are {dict(states)}"
    return rate


def of_peer(name, sink, db=None):
    due = round(time.time() + _SECONDS_TO_LOAD[name], 1)
    with harness.peer(name, sink, {f"/job-{n}": due for n in range(BURST)}, db):
        return harness.burst_rate(sink, due)


def _of_bullmq(sink):
    with harness.redis() as url:
        return of_peer("bullmq", sink, url)


async def _bare_client(sink):
    caller, numbers, started = Caller(), iter(range(BURST)), time.time()

    async def keep_calling():
        for number in numbers:
            await caller.call(Request("POST", f"{sink.url}/job-{number}", {}, b"", 30_000))

    await asyncio.gather(*(keep_calling() for _ in range(64)))
    await caller.close()
    return BURST / (max(each.at for each in sink.take()) - started)
