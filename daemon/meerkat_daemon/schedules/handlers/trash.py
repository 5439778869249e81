"""The trash."""

from aiohttp import web

from meerkat_daemon.api import paging
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import ACTORS, READERS, Endpoints
from meerkat_daemon.api.paging import PAGING
from meerkat_daemon.schedules.handlers import responses
from meerkat_daemon.schedules.use_cases import deletion, reading
from meerkatctl.core.schedules.filters import TRASH_FILTERS
from meerkatctl.core.schedules.view import DeletedView, ScheduleView

endpoints = Endpoints()


@endpoints("GET /api/trash", READERS, gives=list[DeletedView], query=(*TRASH_FILTERS, "hideBodies", *PAGING))
async def list_trash(context: RequestContext) -> web.StreamResponse:
    """List the deleted schedules that match the filters, the last to be deleted first."""
    page = await deletion.matches(context.actor, context.filter(), paging.wanted(context, tuple[int, int], None))
    headers = paging.next_page(context, page.more_after)
    return await responses.stream_schedules(context, page.items, headers, read=reading.deleted_views)


@endpoints("POST /api/trash/restore", ACTORS, gives=list[ScheduleView], query=(*TRASH_FILTERS, "all"))
async def restore_schedules(context: RequestContext) -> web.StreamResponse:
    """Bring back the deleted schedules that match. Meerkat-Passed-Over counts those whose place has been taken."""
    restored = await deletion.restore_matching(context.actor, context.bulk_filter())
    return await responses.stream_schedules(context, restored.keys, {"Meerkat-Passed-Over": str(restored.passed_over)})


@endpoints("POST /api/trash/{id}/restore", ACTORS, gives=ScheduleView)
async def restore_schedule(context: RequestContext) -> web.Response:
    """Bring back a deleted schedule, with its id, history, versions and pause."""
    return responses.schedule_response(context, await deletion.restore(context.actor, context["id"]))
