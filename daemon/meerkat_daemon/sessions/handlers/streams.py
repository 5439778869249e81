"""The connection over which an attached session is sent its runs."""

import asyncio
import time
from contextlib import suppress

import msgspec
from aiohttp import web

from meerkat_daemon.api import responses
from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.delivery.sessions.registry import SessionConnection
from meerkat_daemon.ids import new_id
from meerkat_daemon.sessions.use_cases import sessions
from meerkatctl.core.errors import Refusal
from meerkatctl.core.targets.sessions import AttachRequest, Message, Stop, Welcome

_KEEP_ALIVE = 5.0  # seconds
_cutting_off: set[asyncio.Task[None]] = set()  # the event loop itself keeps no task alive


async def serve(context: RequestContext, session_id: str, request: AttachRequest) -> web.StreamResponse:
    backend, actor, link = context.backend, context.actor, new_id("link")
    launched = backend.authenticator.launched.get(actor.token.id)
    welcome = Welcome(
        session=session_id,
        link=link,
        identity=actor.token.identity or "",
        lease_ms=backend.resources.policy.lease,
        once=bool(launched and launched.once),
    )
    with backend.registry.connection(session_id) as connection:
        connection.outbox.put_nowait(welcome)
        attaching = asyncio.create_task(sessions.attach(actor, session_id, request, link))
        try:
            await asyncio.shield(attaching)
            backend.registry.end_waiting_for(session_id)
            return await _send_messages(context, connection, welcome)
        finally:
            _cutting_off.add(task := asyncio.create_task(_cut_off(context, link, attaching)))
            task.add_done_callback(_cutting_off.discard)


async def _send_messages(
    context: RequestContext, connection: SessionConnection, welcome: Welcome
) -> web.StreamResponse:
    async with responses.event_stream(context, _KEEP_ALIVE) as stream:
        check_at = time.monotonic() + _KEEP_ALIVE
        with suppress(Refusal, ConnectionError, TimeoutError):
            while (messages := await _next_messages(connection)) is not None:
                await context.authenticate()
                for message in messages:
                    await stream.send(msgspec.json.encode(message).decode())
                if time.monotonic() >= check_at:  # the registry sees a takeover on this node, but not on another
                    check_at = time.monotonic() + _KEEP_ALIVE
                    if await sessions.is_taken_over(context.actor, welcome.session, welcome.link):
                        connection.disconnect(Stop())
    return stream


async def _next_messages(connection: SessionConnection) -> list[Message] | None:
    """Waits for the next message. Returns an empty list after a silence, and None if the connection is to close."""
    try:
        message = await asyncio.wait_for(connection.outbox.get(), _KEEP_ALIVE)
    except TimeoutError:
        return []
    return None if message is None else [message]


async def _cut_off(context: RequestContext, link: str, attaching: asyncio.Task[None]) -> None:
    """Records that a connection broke, retrying until it is stored. If this node stops first, its leaving does so."""
    await asyncio.gather(attaching, return_exceptions=True)  # or the cut could be stored before the attachment
    while not context.backend.is_draining():
        with suppress(Refusal):
            await sessions.cut_off(context.actor, link)
            return
        await asyncio.sleep(1)
