"""The client that blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self, TypeVar

import msgspec

from meerkatctl.client import contexts
from meerkatctl.client.alerts import AlertOperations
from meerkatctl.client.batches import BatchOperations
from meerkatctl.client.configuration import ConfigurationOperations
from meerkatctl.client.contexts import Context
from meerkatctl.client.operations import Request, Steps
from meerkatctl.client.schedules import ScheduleOperations
from meerkatctl.client.transport import Transport
from meerkatctl.client.trash import TrashOperations
from meerkatctl.core.wire import Event

T = TypeVar("T")


class Client(AlertOperations, BatchOperations, ConfigurationOperations, ScheduleOperations, TrashOperations):
    """Speaks to both planes, picking one for each call. It raises a `Refusal`, or `Unreachable`.

    Without a context it connects as the command line does; a string names a saved context. `timeout` is in seconds.
    """

    def __init__(self, context: Context | str | None = None, *, timeout: float = 120) -> None:
        self.context_name, self.context = ("", context) if isinstance(context, Context) else contexts.resolve(context)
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
        with self._transport.events(Request("either", "GET", "/api/events")) as data:
            yield (msgspec.json.decode(each, type=Event) for each in data)

    def _carry_out(self, steps: Steps[T]) -> T:
        return self._transport.carry_out(steps)
