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
Order = tuple[int, Request | None]  # None abandons the call, if there is one, and is acknowledged
Reply = tuple[int, Answer | bytes]  # the bytes are a pickled exception, or empty for an acknowledgement

_PING_EVERY, _PING_TIMEOUT = 5.0, 20.0  # seconds

log = logging.getLogger("meerkat")


class CallerProcess(Caller):
    """While it has no child, it makes the calls itself."""

    def __init__(self) -> None:
        super().__init__()
        self._numbers = itertools.count()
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
        if self._child is None:
            return await super().call(request)
        reply = await self._ask(self._child, request)
        if isinstance(reply, bytes):
            raise pickle.loads(reply)
        return reply

    async def _ask(self, child: MessageStream[Reply], request: Request | None) -> Answer | bytes:
        number = next(self._numbers)
        child.send((number, request))
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._waiting[number]
        except asyncio.CancelledError:
            child.send((number, None))
            raise
        finally:
            del self._waiting[number]

    async def _keep_child(self, settled: asyncio.Event) -> None:
        try:
            with _spawned() as to_child, closing(await MessageStream.over(to_child, list[Reply])) as child:
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._pass_replies_on(child))
                    while True:  # a call's timeout is kept by the child, so one that is stuck must be noticed
                        async with asyncio.timeout(_PING_TIMEOUT):
                            await self._ask(child, None)
                        self._child = child
                        settled.set()
                        await asyncio.sleep(_PING_EVERY)
        except Exception:
            log.error("the process that makes calls does not answer, so bursts are slower until a restart")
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
                start_new_session=True,  # Ctrl-C must not end it before it can ignore that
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

    def abandon(number: int) -> None:
        if number in calls:
            calls.pop(number).cancel()
        daemon.send((number, b""))

    async with asyncio.TaskGroup() as group:  # a fault here must end the process, or its call would wait for ever
        with suppress(OSError, EOFError):
            while True:
                for number, request in await daemon.receive():
                    if request:
                        calls[number] = group.create_task(make(number, request))
                    else:
                        abandon(number)
        os._exit(0)  # at once, because the calls in hand are about to be resent


def _main() -> None:
    for meant_for_the_daemon in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):  # systemd may signal every process
        signal.signal(meant_for_the_daemon, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(50_000)  # above what a burst has in hand
    try:
        uvloop.run(_make_calls())
    except BaseException:
        sys.exit(1)  # with no traceback, which could quote a header


if __name__ == "__main__":
    _main()
