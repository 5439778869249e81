"""Pages of a list, and the cursor that leads from one to the next."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Any

import msgspec
from aiohttp import web

from meerkat_daemon.api.context import RequestContext
from meerkat_daemon.api.responses import json_response
from meerkat_daemon.db.pages import Page, Paging
from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import CONTROL

PAGING = ("limit", "cursor")


MAX_PAGE = 100_000


def wanted(context: RequestContext, position: Any = tuple[int], default_limit: int | None = 100) -> Paging:
    """The page that a request asks for. `position` is the type of a place in its list."""
    return Paging(_cursor(context, position), limit(context) or default_limit)


def limit(context: RequestContext) -> int | None:
    return context.whole_number("limit", MAX_PAGE)


def _cursor(context: RequestContext, shape: Any) -> tuple[Any, ...] | None:
    """Decodes the request's cursor into the position that `next_page` put there."""
    if (text := context.parameter("cursor")) is None:
        return None
    try:
        position: tuple[Any, ...] = msgspec.json.decode(urlsafe_b64decode(text + "=="), type=shape)
        if not any(CONTROL.search(part) if isinstance(part, str) else abs(part) >= 2**63 for part in position):
            return position
    except (ValueError, msgspec.DecodeError):
        pass
    raise Invalid("cursor: it does not belong to this list; follow the Link header as it is given", "cursor")


def next_page(context: RequestContext, position: tuple[Any, ...] | None) -> dict[str, str]:
    if position is None:
        return {}
    text = urlsafe_b64encode(msgspec.json.encode(position)).decode().rstrip("=")
    return {"Link": f'<{context.request.rel_url.update_query(cursor=text)}>; rel="next"'}


def response(context: RequestContext, page: Page[Any]) -> web.Response:
    return json_response(page.items, headers=next_page(context, page.more_after))
