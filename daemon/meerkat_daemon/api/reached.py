"""The way from a request to stored schedules, within its token's reach. Apply gives that reach to the planner."""

from collections.abc import Mapping, Sequence
from functools import partial

import msgspec
from aiohttp import web

from meerkat_daemon.api.endpoint import RequestContext
from meerkat_daemon.store import config, faults, schedules
from meerkat_daemon.store.errors import StoreError
from meerkat_daemon.store.schedules import Entry, Stored
from meerkat_daemon.store.search import Selection
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.errors import Conflict, NotFound
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.schedules.state import EndedRun, OpenRun
from meerkatctl.core.values.text import quoted

BATCH = 200


def entry(ask: RequestContext, tx: Transaction, schedule_id: str, *, lock: bool = False) -> Entry:
    found = schedules.entry(tx, schedule_id, lock=lock)
    if not found or not ask.reach(tx).holds(found.ref.destination, found.ref.tenant_id, found.ref.roles):
        raise NotFound(f"there is no schedule {quoted(schedule_id)}; list the schedules to find its id")
    if found.is_newer:
        raise Conflict(f"{schedule_id} was written by a newer meerkatctl than this node's; ask a node that is upgraded")
    return found


def schedule(ask: RequestContext, tx: Transaction, *, lock: bool = False) -> Stored:
    """The schedule that the request's path names."""
    key = entry(ask, tx, ask["id"], lock=lock).key
    for loaded in schedules.load(tx, [key]):
        return loaded
    cause = faults.describe(tx.faults[key])
    raise Conflict(f"{ask['id']} cannot be read ({cause}), so it is set aside; replace it with a PUT, or delete it")


def check_own_run(ask: RequestContext, run: OpenRun | EndedRun | None) -> None:
    """An identity's token reaches the runs that were handed to that identity, and nothing else."""
    if ask.token.identity and not (run and run.session and ask.speaks_for(run.session)):
        raise NotFound(f"there is no schedule {quoted(ask['id'])} with such a run of {ask.token.identity}'s")


def among(ask: RequestContext, tx: Transaction, keys: Sequence[int], *, lock: bool = False) -> list[Stored]:
    """Those of an earlier selection that are still there and still within reach, in its order."""
    reach = ask.reach(tx)
    loaded = {each.key: each for each in schedules.load(tx, keys, tx.dialect.lock if lock else "")}
    present = (loaded[key] for key in keys if key in loaded)
    return [each for each in present if reach.holds(each.spec.destination, each.spec.tenant_id, each.spec.roles)]


def selection(ask: RequestContext, tx: Transaction, wanted: Filter) -> Selection:
    return Selection(wanted, ask.reach(tx))


def check_writable(ask: RequestContext, tx: Transaction, spec: Spec) -> None:
    # Bounds come first, so that a bounded token learns nothing of the routes outside them.
    ask.reach(tx).check_writable(spec)
    config.current(tx).check_references(spec)


async def stream(
    ask: RequestContext, keys: Sequence[int], headers: Mapping[str, str] | None = None
) -> web.StreamResponse:
    """Answers with the schedules as an array, holding one batch of them at a time."""

    def encoded(start: int, tx: Transaction) -> bytes:
        batch = among(ask, tx, keys[start : start + BATCH])
        return msgspec.json.encode([views.schedule_view(each) for each in batch])

    first = await ask.store.read(partial(encoded, 0))
    if len(keys) <= BATCH:
        return web.Response(body=first, headers=headers, content_type="application/json")
    response = web.StreamResponse(headers={**(headers or {}), "Content-Type": "application/json"})
    await response.prepare(ask.request)
    await response.write(first[:-1])
    separator = b"," if first != b"[]" else b""
    try:
        for start in range(BATCH, len(keys), BATCH):
            if items := (await ask.store.read(partial(encoded, start)))[1:-1]:
                await response.write(separator + items)
                separator = b","
    except StoreError:
        # Too late for a 503. A broken connection is the one way left to say that the list is not whole.
        if transport := ask.request.transport:
            transport.abort()
        return response
    await response.write(b"]")
    return response
