"""Single creates and reports from 32 clients, beside the burst."""

import asyncio
import json
import time
from functools import partial
from uuid import uuid4

import uvloop

from benchmarks import burst, harness
from meerkatctl.system.caller import Caller, Request
from tests.support.waiting import until

_CLIENTS, _REQUESTS = 32, 4000


def run(sink, postgres):
    for database, new_database in harness.databases_of(postgres).items():

        def rate(measure, new_database=new_database):
            with harness.daemon(sink, new_database()) as daemon:
                return measure(daemon, sink)

        measures = {"the burst": burst.rate_on, "creates": _creates, "reports": _reports}
        contenders = {f"{database}, {name}": partial(rate, measure) for name, measure in measures.items()}
        calls, *others = contenders
        yield from harness.compared(harness.in_turns(contenders), [(other, calls) for other in others])


def _creates(daemon, sink):
    """Each has an Idempotency-Key, as the SDK's do."""
    drafts = ({"name": str(n), "routeId": "sink", "at": harness.FAR} for n in range(_REQUESTS))
    requests = [("POST", "/api/schedules", draft, {"Idempotency-Key": str(uuid4())}) for draft in drafts]
    rate = uvloop.run(_send(daemon.client.context, requests))
    assert daemon.client.status().counts["waiting"] == _REQUESTS
    return rate


def _reports(daemon, sink):
    """Each ends a run that was accepted."""
    client, now = daemon.client, harness.at(time.time())
    harness.load(client, "long", ({"name": f"accept-{n}", "at": now} for n in range(_REQUESTS)))
    sink.wait_for(_REQUESTS)
    sink.take()
    until(lambda: all(view.run_state == "accepted" for view in client.schedules()))
    reports = ((view.id, {"run": view.run_id, "state": "done"}) for view in client.schedules())
    rate = uvloop.run(
        _send(client.context, [("PATCH", f"/api/schedules/{job}/run", said, {}) for job, said in reports])
    )
    assert client.status().counts["finished"] == _REQUESTS
    return rate


async def _send(context, requests):
    """With the daemon's own HTTP client, which leaves it the most of the cores that they share."""
    authorization = {"Authorization": f"Bearer {context.token}"}
    waiting = iter(
        [
            Request(method, context.url + path, authorization | headers, json.dumps(body).encode(), 30_000)
            for method, path, body, headers in requests
        ]
    )
    caller, started = Caller(), time.perf_counter()

    async def keep_sending():
        for request in waiting:
            assert (await caller.call(request)).status in (201, 204)

    await asyncio.gather(*(keep_sending() for _ in range(_CLIENTS)))
    await caller.close()
    return len(requests) / (time.perf_counter() - started)
