"""The receiver as a FastAPI dependency."""

from collections.abc import AsyncIterator, Callable

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from meerkatctl.receiver import Call, Receiver, Reply

__all__ = ["scheduled"]


def scheduled(receiver: Receiver, *, role: str | None = None) -> Callable[[Request], AsyncIterator[Call]]:
    """For `Depends`. It gives the verified `Call`, and answers with any `Reply` that the handler raises."""

    async def dependency(request: Request) -> AsyncIterator[Call]:
        try:
            yield await run_in_threadpool(receiver.verify, request.headers, await request.body(), role=role)
        except Reply as reply:
            raise HTTPException(reply.status, reply.text, reply.headers) from None

    return dependency
