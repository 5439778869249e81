"""How late calls arrive when they are 50 ms apart."""

import time
from itertools import chain

from benchmarks import harness
from benchmarks.harness import BURST
from meerkatctl.client import Route


def run(sink, postgres):
    """Rounds are pooled, because the p99 of one is its second worst call, which is mostly luck."""
    contenders = {
        "meerkatctl on SQLite": lambda: _ours(sink),
        "the same, with 10,000 turns owed to a route that hangs": lambda: _beside_a_route_that_hangs(sink),
        "meerkatctl on Postgres": lambda: _ours(sink, postgres.new_database()),
        "APScheduler on SQLite": lambda: _of_peer("apscheduler", sink),
        "pgqueuer on Postgres": lambda: _of_peer("pgqueuer", sink, postgres.new_database()),
    }
    for name, rounds in harness.in_turns(contenders).items():
        yield name, spread(sorted(chain.from_iterable(rounds)))


def _ours(sink, db=None):
    with harness.daemon(sink, db) as daemon:
        return harness.lateness(sink, daemon.client, "spaced")


def _beside_a_route_that_hangs(sink):
    with harness.daemon(sink) as daemon:
        daemon.client.put_route(Route(id="hangs", upstream=f"{sink.url}/hang"))
        owed = {"routeId": "hangs", "at": harness.at(time.time())}
        harness.load(daemon.client, "owed", ({"name": f"owed-{n}"} | owed for n in range(BURST)))
        return harness.lateness(sink, daemon.client, "beside")


def _of_peer(name, sink, db=None):
    due = harness.spaced("spaced", time.time() + 4)
    with harness.peer(name, sink, due, db):
        harness.sleep_until(max(due.values()))
        sink.wait_for(len(due))
    return harness.latenesses(sink, due)


def spread(ordered):
    return f"p50 {ordered[len(ordered) // 2]:.1f} ms, p99 {harness.p99(ordered):.1f} ms, worst {ordered[-1]:.1f} ms"
