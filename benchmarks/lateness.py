"""How late calls arrive when they are 50 ms apart."""

import time

from benchmarks import harness
from benchmarks.harness import BURST, SPACING
from meerkatctl.client import Route


def run(sink, postgres):
    with harness.daemon(sink) as daemon:
        yield "meerkatctl on SQLite", spread(harness.lateness(sink, daemon.client, "spaced"))
        daemon.client.put_route(Route(id="hangs", upstream=f"{sink.url}/hang"))
        owed = {"routeId": "hangs", "at": harness.at(time.time())}
        harness.load(daemon.client, "owed", ({"name": f"owed-{n}"} | owed for n in range(BURST)))
        yield (
            "the same, with 10,000 turns owed to a route that hangs",
            spread(harness.lateness(sink, daemon.client, "beside")),
        )
    with harness.daemon(sink, postgres.new_database()) as daemon:
        yield "meerkatctl on Postgres", spread(harness.lateness(sink, daemon.client, "spaced"))
    for name, db in (("apscheduler", None), ("pgqueuer", postgres.new_database())):
        start = time.time() + 4
        due = {f"/spaced-{n}": round(start + n * SPACING, 3) for n in range(200)}
        with harness.peer(name, sink, due, db):
            harness.sleep_until(max(due.values()))
            sink.wait_for(len(due))
        yield name, spread(harness.latenesses(sink, due))


def spread(ordered):
    return f"p50 {ordered[len(ordered) // 2]:.1f} ms, p99 {harness.p99(ordered):.1f} ms, worst {ordered[-1]:.1f} ms"
