"""The two clients: one blocks, and one awaits."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Self, TypeVar

import msgspec

from meerkatctl.client import contexts
from meerkatctl.client.alerts import AlertOperations
from meerkatctl.client.batches import BatchOperations
from meerkatctl.client.configuration import ConfigurationOperations
from meerkatctl.client.contexts import Context
from meerkatctl.client.fleet import FleetOperations
from meerkatctl.client.operations import Awaiting, Blocking, Request, Steps
from meerkatctl.client.runs import RunOperations
from meerkatctl.client.schedules import ScheduleOperations
from meerkatctl.client.transport import AsyncTransport, Transport
from meerkatctl.client.trash import TrashOperations
from meerkatctl.client.turns import TurnOperations
from meerkatctl.core.wire import Event

T = TypeVar("T")

_EVENTS = Request("either", "GET", "/api/events")


class _Operations(
    AlertOperations,
    BatchOperations,
    ConfigurationOperations,
    FleetOperations,
    RunOperations,
    ScheduleOperations,
    TrashOperations,
    TurnOperations,
):
    pass


class Client(_Operations, Blocking):
    """Speaks to both planes, picking one for each call. It raises a `Refusal`, or `Unreachable`.

    Without a context it connects as the command line does; a string names a saved context. `timeout` is in seconds.
    """

    def __init__(self, context: Context | str | None = None, *, timeout: float = 120) -> None:
        self.context_name, self.context = contexts.resolve(context)
        self._transport = Transport(self.context, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes its connections, as leaving a `with` block does."""
        self._transport.close()

    @contextmanager
    def events(self) -> Iterator[Iterator[Event]]:
        """Every change from the moment that the block is entered, until the daemon ends the stream."""
        with self._transport.events(_EVENTS) as data:
            yield (msgspec.json.decode(each, type=Event) for each in data)

    def _carry_out(self, steps: Steps[T]) -> T:
        return self._transport.carry_out(steps)


class AsyncClient(_Operations, Awaiting):
    """Has every method of `Client`, to be awaited. Use it in an `async with` block, on one event loop."""

    def __init__(self, context: Context | str | None = None, *, timeout: float = 120) -> None:
        self.context_name, self.context = contexts.resolve(context)
        self._transport = AsyncTransport(self.context, timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes its connections, as leaving an `async with` block does."""
        await self._transport.close()

    @asynccontextmanager
    async def events(self) -> AsyncIterator[AsyncIterator[Event]]:
        """Every change from the moment that the block is entered, until the daemon ends the stream."""
        async with self._transport.events(_EVENTS) as data:
            yield (msgspec.json.decode(each, type=Event) async for each in data)

    async def _carry_out(self, steps: Steps[T]) -> T:
        return await self._transport.carry_out(steps)
