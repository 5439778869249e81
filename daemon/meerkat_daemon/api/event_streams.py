"""Server-sent events."""

import msgspec
from aiohttp import web

STILL_HERE = b": still here\n\n"
# nginx holds an answer back until its buffer is full, unless it is told not to.
_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-store", "X-Accel-Buffering": "no"}


def response() -> web.StreamResponse:
    return web.StreamResponse(headers=_HEADERS)


def frame(data: object, name: str | None = None) -> bytes:
    heading = b"event: %s\n" % name.encode() if name else b""
    return b"%sdata: %s\n\n" % (heading, msgspec.json.encode(data))
