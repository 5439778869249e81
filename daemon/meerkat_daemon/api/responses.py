"""Answers: JSON, refusals, and pages."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from typing import Any

import msgspec
from aiohttp import web

from meerkatctl.core.errors import Invalid, Refusal, RunClosed, problems_of
from meerkatctl.core.values.text import CONTROL, printable, quoted
from meerkatctl.core.wire import Problem

PAGING = ("limit", "cursor")
MAX_PAGE = 100_000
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


def whole_number(request: web.Request, name: str, most: int) -> int | None:
    text = request.query.get(name)
    if text is None:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 10 and 1 <= int(text) <= most):
        raise Invalid(f"{name}: {quoted(text)} is not a whole number from 1 to {most:,}", name)
    return int(text)


def switch(request: web.Request, name: str) -> bool:
    text = request.query.get(name, "false")
    if text.lower() not in ("true", "false"):
        raise Invalid(f"{name}: {quoted(text)} is neither true nor false", name)
    return text.lower() == "true"


def limit(request: web.Request) -> int | None:
    return whole_number(request, "limit", MAX_PAGE)


def cursor(request: web.Request, shape: Any) -> tuple[Any, ...] | None:
    """The position that `next_page` put in a link."""
    if "cursor" not in request.query:
        return None
    try:
        position: tuple[Any, ...] = msgspec.json.decode(urlsafe_b64decode(request.query["cursor"] + "=="), type=shape)
        if not any(CONTROL.search(part) if isinstance(part, str) else abs(part) >= 2**63 for part in position):
            return position
    except (ValueError, msgspec.DecodeError):
        pass
    raise Invalid("cursor: it does not belong to this list; follow the Link header as it is given", "cursor")


def next_page(request: web.Request, position: tuple[Any, ...] | None) -> dict[str, str]:
    if position is None:
        return {}
    text = urlsafe_b64encode(msgspec.json.encode(position)).decode().rstrip("=")
    return {"Link": f'<{request.rel_url.update_query(cursor=text)}>; rel="next"'}
