"""Builds a plane from the endpoints: who may ask, what may be sent, and how a refusal is answered."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from typing import Literal

from aiohttp import web
from aiohttp.typedefs import Handler

from meerkat_daemon.api.connections import Connections
from meerkat_daemon.api.context import Backend, RequestContext
from meerkat_daemon.api.endpoint import MEBIBYTE, OPEN, Endpoint
from meerkat_daemon.api.responses import json_response, refusal_response
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.errors import Forbidden, Invalid, Malformed, NotFound, Refusal, TooLarge, Unavailable
from meerkatctl.core.schedules.filters import META
from meerkatctl.core.values.text import CONTROL, listed, quoted, shorten, suggestion
from meerkatctl.core.wire import Probe, Problem

Plane = Literal["internal", "console"]

ALIVE = Probe(status="alive")
_START_WAIT = 2  # seconds that a request waits for a node which is starting

log = logging.getLogger("meerkat")


def build_plane(
    plane: Plane, endpoints: Sequence[Endpoint], backend: asyncio.Future[Backend], connections: Connections
) -> web.Application:
    application = web.Application(middlewares=[connections.note_requests, _answer_in_json])
    # aiohttp tries paths with a parameter one after the other, and reports on runs are by far the most frequent.
    for endpoint in sorted(endpoints, key=lambda endpoint: not endpoint.path.endswith("/run")):
        application.router.add_route(endpoint.method, endpoint.path, partial(_serve, plane, backend, endpoint))
    return application


@web.middleware
async def _answer_in_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as refusal:
        if refusal.status == 500:
            log.error("%s %s failed, because %s", request.method, quoted(request.path), refusal.message)
        return refusal_response(refusal)
    except web.HTTPMethodNotAllowed as error:
        allowed = sorted(error.allowed_methods)
        problem = Problem(error=f"{quoted(request.path)} does not take {request.method}; use {listed(allowed)}")
        return json_response(problem, 405, {"Allow": ", ".join(allowed)})
    except web.HTTPNotFound:
        return refusal_response(NotFound(f"there is no endpoint {quoted(request.path)}; /openapi.json lists them"))
    except ConnectionError:
        raise  # the client has left
    except Exception:
        log.exception("%s %s failed", request.method, quoted(request.path))
        return json_response(Problem(error="the daemon met a fault of its own; its log has the details"), 500)


async def _serve(
    plane: Plane, started: asyncio.Future[Backend], endpoint: Endpoint, request: web.Request
) -> web.StreamResponse:
    if not started.done():
        if endpoint.path == "/healthz":
            return json_response(ALIVE)
        if not (await asyncio.wait([started], timeout=_START_WAIT))[0]:
            raise Unavailable("this node is starting, and is migrating or waiting for its database; try again shortly")
    backend = started.result()
    context = RequestContext(request, backend)
    if endpoint.access is not OPEN:
        context.token = await context.authenticate(through_an_outage=endpoint.path == "/metrics")
        _authorise(context.token, plane, endpoint, backend)
        _check_parameters(request, endpoint)
        is_still_coming = not request.content.is_eof()
        context.body = await _read_body(request, endpoint.max_body)
        if is_still_coming:  # the body may have been slow, and the token revoked meanwhile
            await context.authenticate()
    answer = await endpoint.handler(context)
    if isinstance(answer, web.StreamResponse):
        return answer
    return web.Response(status=endpoint.status) if answer is None else json_response(answer, endpoint.status)


def _authorise(token: Token, plane: Plane, endpoint: Endpoint, backend: Backend) -> None:
    internal = f"the internal plane, at {backend.resources.internal_url}"
    console = f"the console plane, at {backend.console_url}"
    is_internal_token = token.perimeter in ("schedules", "identity")
    if plane == "internal":
        if not is_internal_token:
            raise Forbidden(
                f"a {token.perimeter} token is for {console}; this plane takes a schedules token, or an identity's"
            )
        if not endpoint.access.internal:
            raise NotFound(f"the internal plane has no configuration endpoint; use {console}")
        if token.perimeter not in endpoint.access.internal:
            needed = "a schedules token" if token.identity else "an identity's token (meerkatctl identity create)"
            raise Forbidden(f"this needs {needed}, and the token's perimeter is {token.perimeter}")
    elif is_internal_token:
        raise Forbidden(f"this token is for {internal}; this plane takes viewer, operator, admin and root tokens")
    elif endpoint.access.console is None:
        raise Forbidden(f"schedules are written and reported on through {internal}, with a schedules token")
    elif not token.opens(endpoint.access.console):
        raise Forbidden(f"this needs the {endpoint.access.console} perimeter, and the token's is {token.perimeter}")


def _check_parameters(request: web.Request, endpoint: Endpoint) -> None:
    for value in request.match_info.values():
        if CONTROL.search(value):
            raise NotFound(f"{quoted(value)} holds a control character, so nothing has that name")
    takes_metadata = f"{META}KEY" in endpoint.query
    for name, value in request.query.items():
        is_metadata = takes_metadata and name.startswith(META)
        if name not in endpoint.query and not is_metadata:
            known = [f"{META}{name.partition('.')[2]}"] if takes_metadata and "." in name else endpoint.query
            hint = suggestion(name, known, f"use {listed(endpoint.query)}" if endpoint.query else "it takes none")
            raise Invalid(f"{quoted(name)} is not a parameter of this endpoint; {hint}", shorten(name, 80))
        if CONTROL.search(value):
            raise Invalid(f"{quoted(name)} holds a control character, which nothing stored has; leave it out", name)
        if not is_metadata and name != "state" and len(request.query.getall(name)) > 1:
            raise Invalid(f"{name} is given more than once; keep one", name)


async def _read_body(request: web.Request, limit: int) -> bytes:
    _check_size(request.content_length or 0, limit)
    body, content = bytearray(), request.content
    try:
        while not content.at_eof():
            body += await content.readany()
            _check_size(len(body), limit)
    except web.RequestPayloadError:
        raise Malformed("the request's body is cut short or badly framed; send it again") from None
    return bytes(body)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the request is over {limit // MEBIBYTE} MiB; send less at once")
