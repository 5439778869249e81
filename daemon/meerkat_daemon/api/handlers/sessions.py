"""Sessions: attaching, answering, leaving, and the list of who is there."""

import asyncio
import time
from contextlib import suppress

from aiohttp import web

from meerkat_daemon.api import event_streams, reached
from meerkat_daemon.api.endpoint import SESSIONS, VIEWERS, Access, Endpoints, RequestContext
from meerkat_daemon.delivery.sessions.registry import SessionConnection
from meerkat_daemon.ids import new_id, new_session_id
from meerkat_daemon.store import schedules, sessions
from meerkat_daemon.store.errors import StoreError
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core import lifecycle, outcomes
from meerkatctl.core.errors import Forbidden, Invalid, NotFound, Refusal
from meerkatctl.core.targets.kinds import holder_of
from meerkatctl.core.targets.sessions import (
    AttachRequest,
    ForwardedAnswer,
    Message,
    SessionView,
    Stop,
    Welcome,
    read_attach,
)
from meerkatctl.core.values import decoding
from meerkatctl.core.values.durations import parse_iso
from meerkatctl.core.values.text import CONTROL, quoted

endpoints = Endpoints()

_KEEP_ALIVE = 5  # seconds
_farewells: set[asyncio.Task[None]] = set()


@endpoints("GET /api/sessions", VIEWERS, gives=list[SessionView])
async def list_sessions(ask: RequestContext) -> list[SessionView]:
    """List the sessions that are attached or can be resumed, newest first."""
    return await ask.store.read(sessions.listed)


@endpoints("POST /api/sessions", SESSIONS, takes=AttachRequest, gives=Message, media_type="text/event-stream")
async def attach_session(ask: RequestContext) -> web.StreamResponse:
    """Attach as the token's identity, and receive its runs as server-sent events."""
    request, services, identity = read_attach(ask.optional_body), ask.services, ask.token.identity or ""
    launched = services.authenticator.launched.get(ask.token.id)
    if request.identity not in (None, identity) and not launched:
        raise Forbidden(f"this token attaches as {identity}, not as {quoted(request.identity or '')}", "identity")
    session_id = launched.session if launched else request.resume or new_session_id(identity)
    link, is_new = new_id("link"), bool(launched or not request.resume)

    def attach(tx: Transaction) -> None:
        node, now = services.membership.id, ask.now()
        if not sessions.attach(tx, session_id, request, node, link, now, is_new=is_new):
            raise NotFound(f"the session {quoted(session_id)} has ended; start a new one", "resume")

    if not is_new and (CONTROL.search(session_id) or holder_of(session_id) != identity):
        raise NotFound(f"the session {quoted(session_id)} is not {identity}'s; start a new one", "resume")
    with services.registry.connection(session_id) as connection:
        connection.outbox.put_nowait(
            Welcome(
                session=session_id,
                link=link,
                identity=identity,
                lease_ms=services.settings.lease,
                once=bool(launched and launched.once),
            )
        )
        attaching = asyncio.create_task(ask.store.write(attach))
        try:
            await asyncio.shield(attaching)
            services.registry.end_waiting_for(session_id)
            return await _speak(ask, connection, session_id, link)
        finally:
            _farewells.add(farewell := asyncio.create_task(_cut_off(ask, link, attaching)))
            farewell.add_done_callback(_farewells.discard)


@endpoints("DELETE /api/sessions/{id}", Access(("identity",), "root"), status=204, query=("link",))
async def end_session(ask: RequestContext) -> None:
    """Leave, so that the session can be resumed; or, as root, end it for good.

    With the `link` of its welcome, a process cannot detach another that has resumed the session since.
    """
    session_id, link, for_good = ask["id"], ask.request.query.get("link"), ask.token.identity is None

    def part(tx: Transaction) -> None:
        may = (for_good or ask.speaks_for(session_id)) and not CONTROL.search(link or "")
        if not (may and sessions.part(tx, session_id, ask.now(), for_good=for_good, link=link)):
            raise NotFound(f"there is no session {quoted(session_id)}; list the sessions to find its id")
        if for_good:
            ask.audit(tx, "session.end", (session_id, ""))

    await ask.store.write(part)
    if connection := ask.services.registry.connections.get(session_id):
        connection.disconnect()


@endpoints("PUT /api/schedules/{id}/run", SESSIONS, status=204, takes=ForwardedAnswer)
async def answer_run(ask: RequestContext) -> None:
    """Give a local server's answer to a run, which counts as a route's would."""
    said = decoding.read(ask.body, ForwardedAnswer)
    if said.status is not None and not 100 <= said.status <= 999:
        raise Invalid("status: give an HTTP status", "status")

    def answer(tx: Transaction) -> None:
        schedule, now = reached.schedule(ask, tx, lock=True), ask.now()
        reached.check_own_run(ask, schedule.find_run(said.run))
        if said.status is None:
            outcome = outcomes.timed_out(parse_iso(schedule.spec.timeout))
        else:
            body = said.body[: outcomes.MAX_ANSWER]
            heard = outcomes.Answer(said.status, body, said.content_type, said.retry_after, said.location)
            outcome = outcomes.of_answer(heard, now)
        if lifecycle.answer(schedule, said.run, said.attempt, outcome, ask.services.settings.policy, now):
            tx.changes.taken.append(said.run)
            schedules.save(tx, [schedule], now)

    await ask.store.write(answer)


async def _speak(ask: RequestContext, connection: SessionConnection, session_id: str, link: str) -> web.StreamResponse:
    response = event_streams.response()
    with suppress(Refusal, ConnectionError):
        await response.prepare(ask.request)
        check_at = time.monotonic() + _KEEP_ALIVE
        while True:
            if time.monotonic() >= check_at:  # on this node the registry sees a takeover, but not on another
                check_at = time.monotonic() + _KEEP_ALIVE
                if await ask.store.read(lambda tx: sessions.is_taken_over(tx, session_id, link)):
                    connection.disconnect(Stop())
            try:
                message = await asyncio.wait_for(connection.outbox.get(), _KEEP_ALIVE)
                if message is None:
                    break
                frame = event_streams.frame(message)
            except TimeoutError:
                frame = event_streams.STILL_HERE
            await ask.services.authenticator.authenticate(
                ask.request.headers["Authorization"]
            )  # it may have been revoked
            await response.write(frame)
    return response


async def _cut_off(ask: RequestContext, link: str, attaching: asyncio.Task[None]) -> None:
    """Until it is written, this node passes over the session's turns. If the node stops first, its leaving does it."""
    await asyncio.gather(attaching, return_exceptions=True)  # or it could be written first, and find nothing
    while not ask.services.scheduler.is_draining:
        with suppress(StoreError):
            return await ask.store.write(lambda tx: sessions.cut_off(tx, link, ask.now()))
        await asyncio.sleep(1)
    return None
