"""100,000 turns wait on a held route, leave when it is released, and are then all sent again as a batch."""

import time
from functools import partial
from uuid import uuid4

from benchmarks import burst, harness
from meerkatctl.client import Filters, ReplayRequest, Route
from tests.support.waiting import until

_TURNS = 100_000


def run(sink, postgres):
    for database, new_database in harness.databases_of(postgres).items():
        with harness.daemon(sink, new_database()) as alone, harness.daemon(sink, new_database()) as daemon:
            daemon.client.put_route(Route(id="held", upstream=sink.url))
            daemon.client.hold_route("held")
            owed = {"routeId": "held", "at": harness.at(time.time())}
            harness.load(daemon.client, "held", ({"name": f"held-{n}"} | owed for n in range(_TURNS)))
            names = f"{database}, the burst alone", f"{database}, the burst beside the held route"
            rates = harness.in_turns(
                {name: partial(_burst, each, sink) for name, each in zip(names, (alone, daemon), strict=True)}
            )
            released = f"{database}, the held turns on release"
            rates[released] = [_release(daemon, sink)]
            yield from harness.compared(rates, [(names[1], names[0]), (released, names[0])])
            yield f"{database}, the batch", _batch(daemon, sink)


def _burst(daemon, sink):
    scope = f"burst-{uuid4()}"  # an earlier round's scope would bring its schedules back, with their history
    rate = burst.rate_on(daemon, sink, scope=scope)
    harness.prune(daemon.client, scope)
    return rate


def _release(daemon, sink):
    started = time.time()
    daemon.client.release_route("held")
    sink.wait_for(_TURNS)
    return _TURNS / (max(each.at for each in sink.take()) - started)


def _batch(daemon, sink):
    """The calls that fall due meanwhile are on the batch's own route."""

    def send():
        batch = client.create_batch(ReplayRequest(which="all", since=0), Filters(meta={"bench": "held"}))
        while (batch := client.batch(batch.id)).waiting:
            memory.append(harness.megabytes(daemon.child.pid))
            time.sleep(1)
        assert batch.done == _TURNS

    client, took = daemon.client, []
    until(lambda: not client.status().counts["running"])
    daemon.stop()  # so that the memory which the load took is not counted
    memory = [harness.megabytes(daemon.start().child.pid)]
    late = harness.lateness(sink, client, "meanwhile", 240, lambda: took.append(harness.timed(send)), route="held")
    return (
        f"{took[0] / 1000:.0f} s; memory from {memory[0]:.0f} MB to at most {max(memory):.0f}; "
        f"calls meanwhile: p99 {harness.p99(late):.0f} ms late, worst {late[-1]:.0f}"
    )
