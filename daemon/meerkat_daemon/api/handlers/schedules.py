"""Writing and reading schedules."""

from aiohttp import web

from meerkat_daemon.api import reached, responses
from meerkat_daemon.api.endpoint import ACTORS, READERS, WRITERS, Endpoints, RequestContext
from meerkat_daemon.ids import new_id
from meerkat_daemon.store import config, idempotency, nodes, schedules, search, sessions
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core import lifecycle
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.errors import Conflict, Stale, about
from meerkatctl.core.explaining import views, why
from meerkatctl.core.schedules.checks import CheckedDraft, read_schedule
from meerkatctl.core.schedules.differences import differences
from meerkatctl.core.schedules.fields import Draft
from meerkatctl.core.schedules.filters import SCHEDULE_FILTERS, SORTS, read_filter
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.targets import placement
from meerkatctl.core.targets.placement import Place
from meerkatctl.core.values import decoding
from meerkatctl.core.values.text import check_choice, check_line
from meerkatctl.core.wire import NodeView, Occurrence, ScheduleView, Why

endpoints = Endpoints()

_KEY = "Idempotency-Key"
_LISTING = ("hideFinishedDates", "sort", "reverse", "from")


@endpoints("POST /api/schedules", WRITERS, status=201, takes=Draft, gives=ScheduleView, headers=(_KEY,))
async def create_schedule(ask: RequestContext) -> web.Response:
    """Create a schedule."""
    spec, paused = _written(ask)
    with about(_KEY):
        key = check_line(ask.request.headers.get(_KEY, ""), 255)

    def create(tx: Transaction) -> Schedule:
        schedule_id, now = new_id("sch"), ask.now()
        if key:
            fingerprint = views.fingerprint(spec, bool(paused))
            held_for, holder = idempotency.reserve(tx, ask.token.id, key, fingerprint, schedule_id, now)
            if held_for != fingerprint:
                raise Conflict(f"this {_KEY} was used with another body; send the same body, or a new key")
            if holder != schedule_id:
                return _made_earlier(ask, tx, holder)
        reached.check_writable(ask, tx, spec)
        schedule = lifecycle.create(schedule_id, spec, paused, ask.token.name, now)
        schedules.insert(tx, [schedule], now)
        ask.audit(tx, "schedule.create", (schedule_id, spec.name))
        return schedule

    schedule = await ask.store.write(create)
    response = tagged(schedule, 201)
    response.headers["Location"] = f"/api/schedules/{schedule.id}"
    return response


@endpoints(
    "GET /api/schedules", READERS, gives=list[ScheduleView], query=(*SCHEDULE_FILTERS, *_LISTING, *responses.PAGING)
)
async def list_schedules(ask: RequestContext) -> web.StreamResponse:
    """List every schedule that matches the filters."""
    request = ask.request
    wanted, limit = read_filter(request.query.items()), responses.limit(request)
    with about("sort"):
        sort = check_choice(request.query.get("sort", "name"), SORTS)
    after = responses.cursor(request, search.POSITION_SHAPES[sort])
    order = search.Order(sort, responses.switch(request, "reverse"))
    wanted.without_finished_dates = responses.switch(request, "hideFinishedDates")

    def find(tx: Transaction) -> search.Matches:
        start = after
        if start is None and "from" in request.query:
            start = search.just_before(tx, reached.entry(ask, tx, request.query["from"]).key, order)
        return search.find(tx, reached.selection(ask, tx, wanted), order, start, limit)

    is_quick = not wanted.searches and not wanted.q and (wanted.exact or wanted.name or limit)
    found = await (ask.store.read if is_quick else ask.store.scan)(find)
    return await reached.stream(ask, found.keys, responses.next_page(request, found.more_after))


@endpoints("GET /api/schedules/{id}", READERS, gives=ScheduleView)
async def get_schedule(ask: RequestContext) -> web.Response:
    """Read a schedule. Its ETag follows the written fields."""
    return tagged(await ask.store.read(lambda tx: reached.schedule(ask, tx)))


@endpoints("PUT /api/schedules/{id}", WRITERS, takes=Draft, gives=ScheduleView, headers=("If-Match",))
async def replace_schedule(ask: RequestContext) -> web.Response:
    """Replace a schedule's written fields."""
    spec, paused = _written(ask)

    def replace(tx: Transaction) -> Schedule:
        entry, now = reached.entry(ask, tx, ask["id"], lock=True), ask.now()
        reached.check_writable(ask, tx, spec)
        for schedule in schedules.load(tx, [entry.key]):
            _check_if_match(ask, schedule)
            changed = differences(schedule, spec, paused)
            lifecycle.edit(schedule, spec, paused, ask.token.name, now)
            schedules.save(tx, [schedule], now)
            ask.audit(tx, "schedule.update", (schedule.id, f"{spec.name}: {', '.join(changed) or 'no change'}"))
            return schedule
        fresh = lifecycle.create(ask["id"], spec, paused, ask.token.name, now)
        schedules.rebuild(tx, entry, fresh, paused is None, now)
        ask.audit(tx, "schedule.update", (fresh.id, f"{spec.name}: replaced a row that could not be read"))
        return fresh

    return tagged(await ask.store.write(replace))


@endpoints("DELETE /api/schedules/{id}", ACTORS, status=204)
async def delete_schedule(ask: RequestContext) -> None:
    """Delete a schedule with its history."""

    def delete(tx: Transaction) -> None:
        entry = reached.entry(ask, tx, ask["id"], lock=True)
        schedules.delete(tx, [entry])
        ask.audit(tx, "schedule.delete", (ask["id"], entry.name))

    await ask.store.write(delete)


@endpoints("GET /api/schedules/{id}/occurrences", READERS, gives=list[Occurrence], query=("count",))
async def list_occurrences(ask: RequestContext) -> list[Occurrence]:
    """List the open runs, then the turns to come."""
    count = responses.whole_number(ask.request, "count", views.MAX_OCCURRENCES) or 10
    return await ask.store.read(lambda tx: views.occurrences(reached.schedule(ask, tx), count, ask.now()))


@endpoints("GET /api/schedules/{id}/why", READERS, gives=Why)
async def explain_schedule(ask: RequestContext) -> Why:
    """Say why a schedule is not firing, or is failing."""
    membership = ask.services.membership

    def read(tx: Transaction) -> tuple[Schedule, Configuration, list[NodeView], Place | None]:
        schedule, configuration = reached.schedule(ask, tx), config.current(tx)
        target, here = schedule.spec.target, ask.services.membership.observer(ask.now())
        place = placement.place(target, sessions.roster(tx), configuration, here, schedule.spec) if target else None
        return schedule, configuration, nodes.listed(tx, membership.id, membership.trouble), place

    schedule, configuration, node_views, place = await ask.store.read(read)
    load = why.Load(*ask.services.scheduler.is_full(schedule.spec.destination, configuration), node_views, place)
    return why.explain(schedule, configuration, load, ask.now())


def tagged(schedule: Schedule, status: int = 200) -> web.Response:
    return responses.json_response(views.schedule_view(schedule), status, {"ETag": views.etag(schedule)})


def _written(ask: RequestContext) -> CheckedDraft:
    return read_schedule(decoding.fields_of(decoding.check_json(ask.body)), ask.services.settings.min_every)


def _made_earlier(ask: RequestContext, tx: Transaction, schedule_id: str) -> Schedule:
    entry = schedules.entry(tx, schedule_id)
    for schedule in reached.among(ask, tx, [entry.key] if entry else []):
        return schedule
    raise Conflict(f"this {_KEY} made {schedule_id}, which has since been deleted; send a new key")


def _check_if_match(ask: RequestContext, schedule: Schedule) -> None:
    # Proxies that compress weaken a tag, and shells eat its quotes.
    given = {tag.strip().removeprefix("W/").strip('"') for tag in ask.request.headers.get("If-Match", "*").split(",")}
    if given.isdisjoint({"*", views.etag(schedule).strip('"')}):
        raise Stale("the schedule has changed since it was read; read it again and redo the edit")
