"""100,000 schedules fail at once under an alert."""

import time

from benchmarks import harness
from meerkatctl.client import Alert, Route
from tests.support.service import Service
from tests.support.waiting import until

_SCHEDULES = 100_000
_FAILURES = "SELECT ended_at FROM history WHERE state = 'failed'"


def run(sink, postgres):
    for database, new_database in harness.databases_of(postgres).items():
        for routes in (1, 200):
            with harness.daemon(sink, new_database()) as daemon, Service() as pager:
                yield f"{database}, routes: {routes}", _outage(daemon, sink, pager, routes)


def _outage(daemon, sink, pager, routes):
    """The front door refuses each call, which is the quickest way to fail. The calls meanwhile are on another route."""

    def fail():
        harness.sleep_until(due)
        while not looks or looks[-1][1] < _SCHEDULES:
            counted = _in_incidents(client)
            looks.append((time.time(), counted))
            memory.append(harness.megabytes(daemon.child.pid))
            time.sleep(0.25)
        until(lambda: len(pager.calls) >= routes, 60)

    client, looks, due = daemon.client, [], int(time.time()) + 55
    client.put_route(Route(id="pager", upstream=pager.url))
    client.put_alert(Alert(name="oncall", route_id="pager"))
    for number in range(routes):
        client.put_route(Route(id=f"broken-{number}", upstream=sink.url, paths=["/nothing"]))
    owed = {"at": harness.at(due), "retry": {"attempts": 1}}
    entries = ({"name": f"job-{n}", "routeId": f"broken-{n % routes}"} | owed for n in range(_SCHEDULES))
    harness.load(client, "broken", entries)
    daemon.stop()  # so that the memory which the load took is not counted
    memory = [harness.megabytes(daemon.start().child.pid)]
    late = harness.lateness(sink, client, "meanwhile", 150, fail)
    ends = sorted(at / 1000 for (at,) in harness.in_the_store(daemon, lambda tx: tx.sql(_FAILURES)))
    # By each look, this many were in an incident, so the next to have failed was still unnoticed.
    waits = [at - ends[counted] for at, counted in looks[:-1]] + [looks[-1][0] - ends[-1]]
    return (
        f"all failed in {ends[-1] - ends[0]:.0f} s, each noticed within {max(waits):.1f} s; "
        f"messages: {len(pager.calls)}; memory from {memory[0]:.0f} MB to at most {max(memory):.0f}; "
        f"calls meanwhile: p99 {harness.p99(late):.0f} ms late, worst {late[-1]:.0f}"
    )


def _in_incidents(client):
    return sum(each.count for each in client.incidents(limit=None) if each.kind == "undone")
