"""Answers: JSON, refusals, and streams of events."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager

import msgspec
from aiohttp import web
from aiohttp_sse import EventSourceResponse, sse_response

from meerkat_daemon.api.context import RequestContext
from meerkatctl.core.errors import Refusal, RunClosed, problems_of
from meerkatctl.core.values.text import printable
from meerkatctl.core.wire import Problem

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
    if len(problems) > 1:
        answer = problem(refusal)
        answer.problems = [problem(each) for each in problems]
    else:
        answer = problem(problems[0])
    answer.stop = refusal.stop if isinstance(refusal, RunClosed) else None
    return json_response(answer, refusal.status, _EXTRA_HEADERS.get(refusal.status))


def event_stream(context: RequestContext, keep_alive: float) -> AbstractAsyncContextManager[EventSourceResponse]:
    """Server-sent events, with a comment every `keep_alive` seconds. It asks nginx not to buffer them."""
    return sse_response(context.request, sep="\n", ping_interval=keep_alive, allow_all_methods=True)
