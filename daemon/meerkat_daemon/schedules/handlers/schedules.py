"""Writing and reading schedules."""

import asyncio
from functools import partial

from aiohttp import web
from msgspec.structs import replace

from meerkat_daemon.api import paging
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ACTORS, READERS, WRITERS, Endpoints
from meerkat_daemon.api.paging import PAGING
from meerkat_daemon.schedules.handlers import responses
from meerkat_daemon.schedules.handlers.responses import schedule_response
from meerkat_daemon.schedules.use_cases import apply, creation, deletion, editing, reading
from meerkat_daemon.schedules.use_cases.creation import Creation, Once
from meerkat_daemon.schedules.use_cases.upsert import Upsert, upsert
from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.schedules.checks import CheckedDraft, read_schedule
from meerkatctl.core.schedules.fields import Draft
from meerkatctl.core.schedules.filters import META, POSITION_SHAPES, SCHEDULE_FILTERS, SORTS, Filter, Order, upsert_key
from meerkatctl.core.schedules.metadata import stamped
from meerkatctl.core.schedules.preconditions import Preconditions
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.schedules.versions import Version
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values import decoding
from meerkatctl.core.values.text import check_choice, check_line
from meerkatctl.core.wire import MAX_OCCURRENCES, ListPosition, Occurrence, RevertRequest
from meerkatctl.manifests import planning
from meerkatctl.manifests.plans import ApplyRequest, Plan

endpoints = Endpoints()

_KEY = "Idempotency-Key"
_CONDITIONS = ("If-Match", "If-None-Match")
_ORDERING = ("hideFinishedDates", "sort", "reverse", "fold")
_LISTING = (*_ORDERING, "from", "hideBodies", "strict")


@endpoints("POST /api/schedules", WRITERS, status=201, takes=Draft, gives=ScheduleView, headers=(_KEY,))
async def create_schedule(context: RequestContext) -> web.Response:
    """Create a schedule."""
    draft = _draft(context)
    return _created(context, await creation.create(context.actor, Creation(draft, _once(context, draft))))


@endpoints(
    "PUT /api/schedules",
    WRITERS,
    takes=Draft,
    gives=ScheduleView,
    query=(f"{META}KEY",),
    headers=(*_CONDITIONS, _KEY),
    or_status=201,
)
async def upsert_schedule(context: RequestContext) -> web.Response:
    """Replace the one schedule that has exactly this metadata, or else create it."""
    key, draft = upsert_key(context.filter()), _draft(context)
    draft = draft._replace(spec=replace(draft.spec, metadata=stamped(draft.spec.metadata, key, "key")))
    schedule, is_new = await upsert(context.actor, Upsert(key, draft, _preconditions(context), _once(context, draft)))
    return _created(context, schedule) if is_new else schedule_response(context, schedule)


@endpoints("DELETE /api/schedules", ACTORS, gives=list[ScheduleView], query=(*SCHEDULE_FILTERS, "patterns"))
async def delete_schedules(context: RequestContext) -> web.StreamResponse:
    """Put every schedule that matches the filters in the trash."""
    if (wanted := context.filter()).is_empty:
        raise Invalid("with no filter this would delete every schedule; add one, such as ?meta.cart=42")
    if wanted.searches and not context.switch("patterns"):
        name = META + wanted.searches[0][0]
        raise Invalid(f"{name}: a value that begins with ~ is an expression; if that is meant, add patterns=true", name)
    return await responses.once_finished(context, deletion.delete_matching(context.actor, wanted))


@endpoints("GET /api/schedules", READERS, gives=list[ScheduleView], query=(*SCHEDULE_FILTERS, *_LISTING, *PAGING))
async def list_schedules(context: RequestContext) -> web.StreamResponse:
    """List every schedule that matches the filters."""
    wanted, order = _list_wanted(context)
    if context.switch("strict"):
        await reading.check_names(context.actor, wanted)
    page_wanted = paging.wanted(context, POSITION_SHAPES[order.sort], default_limit=None)
    listing = reading.Listing(wanted, order, page_wanted, context.parameter("from"))
    if order.fold:
        page, sizes = await reading.folded_matches(context.actor, listing)
    else:
        page, sizes = await reading.matches(context.actor, listing), {}
    read = partial(reading.schedule_views, alike=sizes)
    return await responses.stream_schedules(context, page.items, paging.next_page(context, page.more_after), read=read)


@endpoints("GET /api/schedules/{id}", READERS, gives=ScheduleView)
async def get_schedule(context: RequestContext) -> web.Response:
    """Read a schedule. Its ETag follows the written fields."""
    return schedule_response(context, await reading.schedule(context.actor, context["id"]))


@endpoints("PUT /api/schedules/{id}", WRITERS, takes=Draft, gives=ScheduleView, headers=_CONDITIONS)
async def replace_schedule(context: RequestContext) -> web.Response:
    """Replace a schedule's written fields."""
    return schedule_response(
        context, await editing.replace(context.actor, context["id"], _draft(context), _preconditions(context))
    )


@endpoints("DELETE /api/schedules/{id}", ACTORS, status=204, query=("purge",))
async def delete_schedule(context: RequestContext) -> None:
    """Put a schedule in the trash, or purge it with its history."""
    await (deletion.purge if context.switch("purge") else deletion.delete)(context.actor, context["id"])


@endpoints("GET /api/schedules/{id}/versions", READERS, gives=list[Version])
async def list_versions(context: RequestContext) -> list[Version]:
    """List a schedule's last 50 versions, newest first."""
    return await reading.versions(context.actor, context["id"])


@endpoints("POST /api/schedules/{id}/revert", WRITERS, takes=RevertRequest, gives=ScheduleView)
async def revert_schedule(context: RequestContext) -> web.Response:
    """Write an earlier version's fields again. The pause stays as it is."""
    number = decoding.read(context.optional_body, RevertRequest).version
    return schedule_response(context, await editing.revert(context.actor, context["id"], number))


@endpoints("GET /api/schedules/{id}/occurrences", READERS, gives=list[Occurrence], query=("count",))
async def list_occurrences(context: RequestContext) -> list[Occurrence]:
    """List the open runs, then the turns to come."""
    return await reading.coming_turns(
        context.actor, context["id"], context.whole_number("count", MAX_OCCURRENCES) or 10
    )


@endpoints("GET /api/schedules/{id}/position", READERS, gives=ListPosition, query=(*SCHEDULE_FILTERS, *_ORDERING))
async def get_position(context: RequestContext) -> ListPosition:
    """Say where a schedule stands in a list, and how long the list is."""
    return await reading.position(context.actor, context["id"], *_list_wanted(context))


@endpoints("POST /api/schedules/apply", READERS, takes=ApplyRequest, gives=Plan, max_body=planning.MAX_SIZE)
async def apply_schedules(context: RequestContext) -> Plan:
    """Make the schedules in a scope the ones listed, in one transaction. The console plane takes only a dry run."""
    return await apply.apply(context.actor, await asyncio.to_thread(planning.read_request, context.body))


def _list_wanted(context: RequestContext) -> tuple[Filter, Order]:
    wanted = context.filter()
    wanted.without_finished_dates = context.switch("hideFinishedDates")
    with about("sort"):
        sort = check_choice(context.request.query.get("sort", "name"), SORTS)
    if context.switch("fold") and sort != "attention":
        raise Invalid("fold: it is for the list by attention; add sort=attention", "fold")
    return wanted, Order(sort, context.switch("reverse"), context.switch("fold"))


def _created(context: RequestContext, schedule: Schedule) -> web.Response:
    response = schedule_response(context, schedule, 201)
    response.headers["Location"] = f"/api/schedules/{schedule.id}"
    return response


def _draft(context: RequestContext) -> CheckedDraft:
    return read_schedule(context.fields(), context.backend.resources.policy.min_every, context.now)


def _preconditions(context: RequestContext) -> Preconditions:
    return Preconditions(*map(context.request.headers.get, _CONDITIONS))


def _once(context: RequestContext, draft: CheckedDraft) -> Once | None:
    with about(_KEY):
        name = check_line(context.request.headers.get(_KEY, ""), 255)
    return Once.of(context.actor.token.id, name, draft) if name else None
