"""10,000 schedules fall due at one moment."""

import asyncio
import time
from statistics import median

import uvloop

from benchmarks import harness
from benchmarks.harness import BURST
from meerkatctl.client import Route
from meerkatctl.system.caller import Caller, Request

_ROUNDS = 3


def run(sink, postgres):
    contenders = {
        "meerkatctl on SQLite": lambda: single_dates(sink),
        "APScheduler on SQLite": lambda: _of_peer("apscheduler", sink, 16),
        "meerkatctl on Postgres": lambda: single_dates(sink, postgres.new_database()),
        "pgqueuer on Postgres": lambda: _of_peer("pgqueuer", sink, 4, postgres.new_database()),
        "meerkatctl with cron, JWT and a vault header": lambda: dressed(sink),
        "the bare HTTP client": lambda: uvloop.run(_bare_client(sink)),
    }
    for name, rates in harness.in_turns(contenders, _ROUNDS).items():
        yield name, f"{median(rates):,.0f} calls/s ({min(rates):,.0f} to {max(rates):,.0f})"


def single_dates(sink, db=None):
    with harness.daemon(sink, db) as daemon:
        due = int(time.time()) + 4
        harness.load(daemon.client, "burst", ({"name": f"job-{n}", "at": harness.at(due)} for n in range(BURST)))
        return _recorded(daemon, harness.burst_rate(sink, due))


def dressed(sink):
    """A calendar can only fall due on a minute, so this waits for one."""
    with harness.daemon(sink) as daemon:
        daemon.client.put_route(Route(id="sink", upstream=sink.url, identity="jwt"))
        daemon.client.put_secret("key", "a value from the vault")
        due = (int(time.time()) + 4) // 60 * 60 + 60
        fields = {
            "cron": "* * * * *",
            "timezone": "Europe/Paris",
            "startAt": due,
            "role": "r",
            "headers": {"X-Key": "$key"},
        }
        harness.load(daemon.client, "burst", ({"name": f"job-{n}"} | fields for n in range(BURST)))
        return _recorded(daemon, harness.burst_rate(sink, due))


def _recorded(daemon, rate):
    rows = daemon.client.runs(limit=None)
    assert len(rows) == BURST and {row.state for row in rows} == {"done"}, "a run has no history row"
    return rate


def _of_peer(name, sink, seconds_to_load, db=None):
    due = int(time.time()) + seconds_to_load
    with harness.peer(name, sink, {f"/job-{n}": due for n in range(BURST)}, db):
        return harness.burst_rate(sink, due)


async def _bare_client(sink):
    caller, numbers, started = Caller(), iter(range(BURST)), time.time()

    async def keep_calling():
        for number in numbers:
            await caller.call(Request("POST", f"{sink.url}/job-{number}", {}, b"", 30_000))

    await asyncio.gather(*(keep_calling() for _ in range(64)))
    await caller.close()
    return BURST / (max(each.at for each in sink.take()) - started)
