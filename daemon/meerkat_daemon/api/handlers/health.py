"""Probes, status and the published keys."""

from collections import Counter
from contextlib import suppress
from typing import get_args

from aiohttp import web

from meerkat_daemon.api.endpoint import OPEN, VIEWERS, Endpoints, RequestContext
from meerkat_daemon.api.metrics import Snapshot
from meerkat_daemon.store import agenda, config, faults, nodes, search, sessions, tally
from meerkat_daemon.store.errors import StoreError
from meerkat_daemon.store.transaction import Transaction
from meerkatctl import __version__
from meerkatctl.core.errors import Unavailable
from meerkatctl.core.schedules.state import ScheduleState
from meerkatctl.core.targets.kinds import route_label
from meerkatctl.core.values.durations import SECOND
from meerkatctl.core.wire import KeySet, Probe, Status

endpoints = Endpoints()

_OVERDUE_AFTER = SECOND


@endpoints("GET /healthz", OPEN, gives=Probe)
async def check_health(ask: RequestContext) -> Probe:
    """Answer while the process lives. A scheduler loop that dies takes the process with it."""
    return Probe(status="alive")


@endpoints("GET /readyz", OPEN, gives=Probe)
async def check_readiness(ask: RequestContext) -> Probe:
    """Answer 200 when the node can do its work and is not draining."""
    if ask.services.scheduler.is_draining:
        raise Unavailable("this node is stopping; use another")
    await ask.store.probe()
    if trouble := ask.services.membership.trouble:  # a full or damaged disk still answers some reads
        raise Unavailable(trouble)
    return Probe(status="ready")


@endpoints("GET /.well-known/jwks.json", OPEN, gives=KeySet)
async def list_keys(ask: RequestContext) -> KeySet:
    """List the public keys that verify a call's JWT."""
    return KeySet(keys=[ask.services.signer.public_jwk])


@endpoints("GET /api/status", VIEWERS, gives=Status)
async def get_status(ask: RequestContext) -> Status:
    """Summarise the installation."""
    return await _status(ask)


async def _status(ask: RequestContext) -> Status:
    membership = ask.services.membership

    def read(tx: Transaction) -> Status:
        counts, failing = tally.counts(tx), Counter[str]()
        for destination, count in search.count_failing(tx).items():
            failing[route_label(destination)] += count
        return Status(
            version=__version__,
            database=tx.dialect.kind,
            internal_url=ask.services.internal_url,
            perimeter=ask.token.perimeter,
            counts={state: counts[state] for state in get_args(ScheduleState)},
            nodes=nodes.listed(tx, membership.id, membership.trouble),
            attached=sorted({each.identity for each in sessions.listed(tx) if each.state == "attached"}),
            overdue=agenda.overdue(tx, ask.now() - _OVERDUE_AFTER),
            faulty=faults.listed(tx),
            failing=failing.total(),
            failing_by_route=dict(failing),
        )

    return await ask.store.read(read)


@endpoints("GET /metrics", VIEWERS, gives=str, media_type="text/plain")
async def get_metrics(ask: RequestContext) -> web.Response:
    """Give this node's metrics, as Prometheus text."""
    services, status, routes = ask.services, None, list(ask.services.membership.offers)
    with suppress(StoreError):
        routes += (await ask.store.read(config.current)).route_labels()
        status = await _status(ask)
    is_working = status is not None and services.membership.trouble is None
    text = services.metrics.text(Snapshot(status, routes, services.scheduler.calls_in_flight, is_working))
    return web.Response(body=text, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})
