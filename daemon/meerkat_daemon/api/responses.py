"""Answers: JSON, refusals, and schedules."""

from collections.abc import AsyncIterable, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from tempfile import SpooledTemporaryFile

import msgspec
from aiohttp import web
from aiohttp_sse import EventSourceResponse, sse_response

from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.services import queries
from meerkat_daemon.services.operation import Actor, in_parts
from meerkatctl.core.errors import Refusal, RunClosed, problems_of
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.fingerprints import etag
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values.text import printable
from meerkatctl.core.wire import Problem

Reader = Callable[[Actor, Sequence[int], bool], Awaitable[Sequence[ScheduleView]]]

_SPOOL_MEMORY = 8 * 1024 * 1024
_EXTRA_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(value), status=status, headers=headers, content_type="application/json"
    )


def refusal_response(refusal: Refusal) -> web.Response:
    def problem(refusal: Refusal) -> Problem:
        field = refusal.field and printable(refusal.field)
        return Problem(error=printable(refusal.message), field=field, entry=refusal.entry)

    problems = problems_of(refusal)
    answer = problem(refusal if len(problems) > 1 else problems[0])
    answer.problems = [problem(each) for each in problems] if len(problems) > 1 else []
    answer.stop = refusal.stop if isinstance(refusal, RunClosed) else None
    return json_response(answer, refusal.status, _EXTRA_HEADERS.get(refusal.status))


def schedule_response(context: RequestContext, schedule: Schedule, status: int = 200) -> web.Response:
    return json_response(context.visible(views.schedule_view(schedule)), status, {"ETag": etag(schedule)})


async def stream_schedules(
    context: RequestContext,
    keys: Sequence[int],
    headers: Mapping[str, str] | None = None,
    *,
    hide_bodies: bool = False,
    read: Reader = queries.schedule_views,
) -> web.StreamResponse:
    """Answers with the schedules as an array, holding one batch of them at a time."""

    hide_bodies = hide_bodies or context.switch("hideBodies")

    async def visible(batch: Sequence[int]) -> list[ScheduleView]:
        return [context.visible(view) for view in await read(context.actor, batch, hide_bodies)]

    first, *others = in_parts(keys) or [keys]
    first_views = await visible(first)
    if not others:
        return json_response(first_views, headers=headers)
    response = web.StreamResponse(headers={**(headers or {}), "Content-Type": "application/json"})
    await response.prepare(context.request)
    await response.write(msgspec.json.encode(first_views).removesuffix(b"]"))
    separator = b"," if first_views else b""
    try:
        for batch in others:
            if found := await visible(batch):
                await response.write(separator + msgspec.json.encode(found)[1:-1])
                separator = b","
    except Refusal:
        # Too late for a 503. A broken connection is the one way left to say that the list is not whole.
        if transport := context.request.transport:
            transport.abort()
        return response
    await response.write(b"]")
    return response


async def once_finished(context: RequestContext, parts: AsyncIterable[Sequence[ScheduleView]]) -> web.StreamResponse:
    """Answers with the schedules as an array, but only when the work that gives them has ended."""
    with SpooledTemporaryFile(_SPOOL_MEMORY) as spool:
        async for part in parts:
            if part:
                spool.write(b"," if spool.tell() else b"[")
                spool.write(msgspec.json.encode([*map(context.visible, part)])[1:-1])
        spool.write(b"]" if spool.tell() else b"[]")
        response = web.StreamResponse(headers={"Content-Type": "application/json", "Content-Length": str(spool.tell())})
        await response.prepare(context.request)
        spool.seek(0)
        while chunk := spool.read(_SPOOL_MEMORY):
            await response.write(chunk)
    return response


def event_stream(context: RequestContext, keep_alive: float) -> AbstractAsyncContextManager[EventSourceResponse]:
    """Server-sent events, with a comment every `keep_alive` seconds. It asks nginx not to buffer them."""
    return sse_response(context.request, sep="\n", ping_interval=keep_alive, allow_all_methods=True)
