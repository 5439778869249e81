"""100,000 schedules fail at once, under an alert."""

import time

from benchmarks import harness
from meerkatctl.client import Alert, Route
from tests.support.service import Service
from tests.support.waiting import until

_SCHEDULES = 100_000


def run(sink, postgres):
    for database, new_database in harness.databases_of(postgres).items():
        with harness.daemon(sink, new_database()) as daemon, Service() as pager:
            yield database, _outage(daemon, sink, pager)


def _outage(daemon, sink, pager):
    """The front door refuses each call, which is the quickest way to fail. The calls meanwhile are on another route."""

    def fail():
        client.release_route("broken")
        while not pager.calls or client.status().undone < _SCHEDULES:
            memory.append(harness.megabytes(daemon.child.pid))
            time.sleep(1)
        until(lambda: client.incidents()[0].count == _SCHEDULES)
        time.sleep(10)

    client = daemon.client
    client.put_route(Route(id="pager", upstream=pager.url))
    client.put_alert(Alert(name="oncall", route_id="pager"))
    client.put_route(Route(id="broken", upstream=sink.url, paths=["/nothing"]))
    client.hold_route("broken")
    owed = {"routeId": "broken", "at": harness.at(time.time()), "retry": {"attempts": 1}}
    harness.load(client, "broken", ({"name": f"job-{n}"} | owed for n in range(_SCHEDULES)))
    daemon.stop()  # so that the memory which the load took is not counted
    memory = [harness.megabytes(daemon.start().child.pid)]
    late = harness.lateness(sink, client, "meanwhile", 150, fail)
    return (
        f"messages: {len(pager.calls)}; memory from {memory[0]:.0f} MB to at most {max(memory):.0f}; "
        f"calls meanwhile: p99 {harness.p99(late):.0f} ms late, worst {late[-1]:.0f}"
    )
