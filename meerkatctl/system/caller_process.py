"""A caller in a child process, which makes a burst a third faster.

The HTTP client's thread takes the GIL for each answer, so in the daemon's own process few calls end while a step runs.
The child keeps nothing, and ends as soon as its socket to the daemon closes.
"""

import asyncio
import gc
import itertools
import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Self

import uvloop

from meerkatctl.core.outcomes import Answer
from meerkatctl.system.caller import Caller, CallLost, Request
from meerkatctl.system.message_stream import MessageStream

# Each message starts with the number of its call.
Order = tuple[int, Request | None]  # None abandons the call
Reply = tuple[int, Answer | bytes]  # the bytes are a pickled exception
_READY: Reply = 0, b""

log = logging.getLogger("meerkat")


class CallerProcess(Caller):
    """While it has no child, it makes the calls itself."""

    def __init__(self) -> None:
        super().__init__()
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Answer | bytes]] = {}
        self._child: MessageStream[Reply] | None = None

    async def __aenter__(self) -> Self:
        settled = asyncio.Event()
        self._keeper = asyncio.create_task(self._keep_child(settled))
        await settled.wait()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._keeper.cancel()
        await asyncio.wait([self._keeper])
        await self.close()

    async def call(self, request: Request) -> Answer:
        """May also raise `CallLost`."""
        if (child := self._child) is None:
            return await super().call(request)
        number = next(self._numbers)
        child.send((number, request))
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            reply = await self._waiting[number]
        except asyncio.CancelledError:
            child.send((number, None))
            raise
        finally:
            del self._waiting[number]
        if isinstance(reply, bytes):
            raise pickle.loads(reply)
        return reply

    async def _keep_child(self, settled: asyncio.Event) -> None:
        try:
            with _spawned() as to_child, closing(await MessageStream.over(to_child, list[Reply])) as child:
                await child.receive()
                self._child = child
                settled.set()
                await self._pass_replies_on(child)
        except (OSError, EOFError):
            log.error("the process that makes calls has ended, so bursts are slower until the daemon is restarted")
        finally:
            self._child = None
            settled.set()
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_exception(CallLost())

    async def _pass_replies_on(self, child: MessageStream[Reply]) -> None:
        while True:
            for number, reply in await child.receive():
                waiting = self._waiting.get(number)
                if waiting and not waiting.done():
                    waiting.set_result(reply)


@contextmanager
def _spawned() -> Iterator[socket.socket]:
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # the one-file executable sets its own
                stdin=theirs.fileno(),
                start_new_session=True,  # beyond Ctrl-C, after which calls in flight still get their answers
            )
        try:
            yield ours
        finally:
            child.kill()
            child.wait()


async def _make_calls() -> None:
    daemon = await MessageStream.over(socket.socket(fileno=sys.stdin.fileno()), list[Order])
    caller = Caller()
    calls: dict[int, asyncio.Task[None]] = {}

    async def make(number: int, request: Request) -> None:
        try:
            daemon.send((number, await caller.call(request)))
        except Exception as error:
            daemon.send((number, pickle.dumps(error)))
        calls.pop(number, None)

    daemon.send(_READY)
    async with asyncio.TaskGroup() as group:  # a fault here must end the process, or its call would wait for ever
        with suppress(OSError, EOFError):
            while True:
                for number, request in await daemon.receive():
                    if request:
                        calls[number] = group.create_task(make(number, request))
                    elif number in calls:
                        calls.pop(number).cancel()
        os._exit(0)  # at once, because the calls in hand are about to be resent


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd may send it to every process of the service
    gc.freeze()
    gc.set_threshold(50_000)  # above what a burst has in hand
    uvloop.run(_make_calls())
