"""The receiver as a FastAPI dependency."""

from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any
from urllib.parse import urlencode

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute

from meerkatctl.receiver import Call, Receiver, Rejected, Reply

__all__ = ["KeepBody", "scheduled"]


def scheduled(receiver: Receiver, *, role: str | None = None) -> Callable[[Request], AsyncIterator[Call]]:
    """Makes a dependency that gives the verified `Call`, and answers with any `Reply` that the handler raises."""

    async def dependency(request: Request) -> AsyncIterator[Call]:
        try:
            yield await run_in_threadpool(receiver.verify, request.headers, await _body(request, receiver), role=role)
        except Reply as reply:
            raise HTTPException(reply.status, reply.text, reply.headers) from None

    return dependency


class KeepBody(APIRoute):
    """A route class that keeps a body's bytes, so that a signed one can be verified beside a `Form()` parameter."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        """As FastAPI's, but it reads the body first."""
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            await request.body()
            return await handle(request)

        return handler


async def _body(request: Request, receiver: Receiver) -> bytes:
    """Reads the body. Beside a `Form()` parameter FastAPI has kept only its fields, so it is rebuilt from those."""
    try:
        return await request.body()
    except RuntimeError:
        if receiver.signing_secret:
            advice = "set the router's route_class to meerkatctl.receiver.fastapi.KeepBody"
            raise Rejected(503, f"FastAPI read the form before its signature could be checked; {advice}") from None
        form = await request.form()
        return urlencode([(name, value) for name, value in form.multi_items() if isinstance(value, str)]).encode()
