"""Answers that hold schedules: one, or a list of any length."""

from collections.abc import AsyncIterable, Awaitable, Callable, Mapping, Sequence
from tempfile import SpooledTemporaryFile

import msgspec
from aiohttp import web

from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.responses import json_response
from meerkat_daemon.operations.operation import Actor
from meerkat_daemon.parts import in_parts
from meerkat_daemon.schedules.use_cases import reading
from meerkatctl.core.errors import Refusal
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.fingerprints import etag
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.schedules.view import ScheduleView

Reader = Callable[[Actor, Sequence[int], bool], Awaitable[Sequence[ScheduleView]]]

_SPOOL_MEMORY = 8 * 1024 * 1024


def schedule_response(context: RequestContext, schedule: Schedule, status: int = 200) -> web.Response:
    return json_response(context.visible(views.schedule_view(schedule)), status, {"ETag": etag(schedule)})


async def stream_schedules(
    context: RequestContext,
    keys: Sequence[int],
    headers: Mapping[str, str] | None = None,
    *,
    hide_bodies: bool = False,
    read: Reader = reading.schedule_views,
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
