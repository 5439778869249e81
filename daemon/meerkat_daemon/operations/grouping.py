"""Commits concurrent writes of one kind together. A lone one goes at once, and those behind it share the next."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from meerkatctl.core.errors import Refusal, Unavailable

R = TypeVar("R")
T = TypeVar("T")

_MAX_GROUP = 200
_MAX_WAIT = 0.1  # seconds behind the group before, which may be waiting for a lock
# Seconds for a group's writers to come back with more. Without it, busy clients split into two groups of half the size.
_LINGER = 0.001


class Grouping(Generic[R, T]):
    def __init__(self, write: Callable[[Sequence[R]], Awaitable[Sequence[T | Refusal]]]) -> None:
        """Takes `write`, which commits a group of requests and returns an answer or a refusal for each."""
        self._write = write
        self._waiting: list[tuple[R, asyncio.Future[T]]] = []
        self._sender: asyncio.Task[None] | None = None
        self._commits: set[asyncio.Task[None]] = set()  # the event loop itself keeps no task alive

    async def submit(self, request: R) -> T:
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, answer))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_groups())
        return await answer

    async def _send_groups(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:_MAX_GROUP], self._waiting[_MAX_GROUP:]
            self._commits.add(commit := asyncio.create_task(self._commit(group)))
            commit.add_done_callback(self._commits.discard)
            await asyncio.wait([commit], timeout=_MAX_WAIT)
            if len(group) > 1 and len(self._waiting) < _MAX_GROUP:
                await asyncio.sleep(_LINGER)

    async def _commit(self, group: Sequence[tuple[R, asyncio.Future[T]]]) -> None:
        if not (group := [(request, answer) for request, answer in group if not answer.cancelled()]):
            return
        results: Sequence[T | Exception]
        try:
            results = await self._write([request for request, _ in group])
        except Exception as error:
            # Unless the database is away, nothing was committed, and one request's fault must not fail the others.
            if len(group) > 1 and not isinstance(error, Unavailable):
                await asyncio.gather(*(self._commit([each]) for each in group))
                return
            results = [error] * len(group)
        for (_, answer), result in zip(group, results, strict=True):
            if answer.cancelled():
                continue
            if isinstance(result, Exception):
                answer.set_exception(result)
            else:
                answer.set_result(result)
