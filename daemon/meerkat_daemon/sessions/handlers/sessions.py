"""Sessions: attaching, leaving, and the list of who is there."""

from aiohttp import web

from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.endpoint import SESSIONS, VIEWERS, Access, Endpoints
from meerkat_daemon.sessions.handlers import streams
from meerkat_daemon.sessions.use_cases import sessions
from meerkatctl.core.targets.sessions import AttachRequest, Message, SessionView, read_attach

endpoints = Endpoints()


@endpoints("GET /api/sessions", VIEWERS, gives=list[SessionView])
async def list_sessions(context: RequestContext) -> list[SessionView]:
    """List the sessions that are attached or can be resumed, newest first."""
    return await sessions.listed(context.actor)


@endpoints("POST /api/sessions", SESSIONS, takes=AttachRequest, gives=Message, media_type="text/event-stream")
async def attach_session(context: RequestContext) -> web.StreamResponse:
    """Attach as the token's identity, and receive its runs as server-sent events."""
    request = read_attach(context.optional_body)
    return await streams.serve(context, sessions.id_for(context.actor, request), request)


@endpoints("DELETE /api/sessions/{id}", Access(("identity",), "root"), status=204, query=("link",))
async def end_session(context: RequestContext) -> None:
    """Leave, so that the session can be resumed; or, as root, end it for good.

    With the `link` of its welcome, a process cannot detach another that has resumed the session since.
    """
    await sessions.leave(context.actor, context["id"], context.parameter("link"))
    context.backend.registry.disconnect(context["id"])
