"""Turns an operation's request into HTTP requests, one for each plane that could answer it."""

from collections.abc import Mapping
from urllib.parse import urlencode

import httpx
import msgspec

from meerkatctl.client.contexts import Context
from meerkatctl.client.drafts import as_sent
from meerkatctl.client.operations import Request
from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import quoted

Http = httpx.Client | httpx.AsyncClient

_ORDER = {
    "internal": ("internal",),
    "console": ("console",),
    "either": ("console", "internal"),
    "internal first": ("internal", "console"),
}
_NEEDS = {
    "internal": "the internal plane; set MEERKAT_URL and MEERKAT_TOKEN, or use a context that has --url and --token",
    "console": "the console plane; set MEERKAT_CONSOLE_URL and MEERKAT_CONSOLE_TOKEN, or use a context that has them",
}


def requests_for(request: Request, context: Context, http: Http) -> list[httpx.Request]:
    """Builds the HTTP requests in the order in which to try them. The second is for when the first gets a 403."""
    plane, method, target, parameters, body, headers, _ = request
    pairs = {"console": (context.console_url, context.console_token), "internal": (context.url, context.token)}
    usable = [(url, token) for url, token in (pairs[name] for name in _ORDER[plane]) if url and token]
    if not usable:
        raise Invalid(f"this needs {_NEEDS.get(plane, 'an address and a token; see meerkatctl context add --help')}")
    try:
        query = urlencode([(name, value) for name, value in parameters if value is not None])
        content = None if body is None else msgspec.json.encode(as_sent(body))
    except UnicodeEncodeError:
        raise Invalid("some of the text given is not UTF-8; check the terminal's encoding") from None
    target += f"?{query}" if query else ""
    return [_build(http, method, url, token, target, content, headers) for url, token in usable]


def _build(
    http: Http, method: str, url: str, token: str, target: str, content: bytes | None, headers: Mapping[str, str]
) -> httpx.Request:
    headers = {**headers, "Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise Invalid(f"the {name} header would hold a character that is not plain ASCII; copy its value again")
    try:
        if httpx.URL(url).scheme in ("http", "https"):
            return http.build_request(method, url.rstrip("/") + target, content=content, headers=headers)
    except httpx.InvalidURL:
        pass
    raise Invalid(f"{quoted(url)} is not an address; write it like http://127.0.0.1:7070")
