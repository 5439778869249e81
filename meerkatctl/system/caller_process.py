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
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Self

import uvloop

from meerkatctl.core.outcomes import Answer
from meerkatctl.system import es256
from meerkatctl.system.caller import Caller, CallLost, Request
from meerkatctl.system.message_stream import MessageStream
from meerkatctl.version import __version__

# Each message starts with the number of its call.
Order = tuple[int, Request | None]  # None abandons the call, if there is one, and is acknowledged
Reply = tuple[int, Answer | bytes]  # the bytes are a pickled exception, or empty for an acknowledgement

_PING_EVERY, _PING_TIMEOUT = 5.0, 20.0  # seconds
_FIRST_WAIT, _LONGEST_WAIT = 1, 60  # seconds, before a child is replaced

log = logging.getLogger("meerkat")


class CallerProcess(Caller):
    """Hands calls to a child process. It replaces one that dies or is stuck, and makes the calls itself meanwhile."""

    def __init__(
        self, sleep: Callable[[float], Awaitable[object]] = asyncio.sleep, clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__()
        self._sleep, self._clock = sleep, clock
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Answer | bytes]] = {}
        self._child: MessageStream[Reply] | None = None
        self._is_closing = False

    async def __aenter__(self) -> Self:
        self._loop, settled = asyncio.get_running_loop(), asyncio.Event()
        self._keeper = asyncio.create_task(self._keep_child(settled))
        await settled.wait()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_closing = True
        self._keeper.cancel()
        await asyncio.wait([self._keeper])
        await self.close()

    @property
    def notice(self) -> str | None:
        return None if self._child else "its second process is missing, so it makes calls itself, more slowly"

    async def call(self, request: Request) -> Answer:
        """As `Caller.call`, but it also raises `CallLost` if the child ends meanwhile."""
        if self._child and self._child.is_full:
            await self._child.drain()
        if self._child is None:
            return await super().call(request)
        reply = await self._ask(self._child, request)
        if isinstance(reply, bytes):
            raise pickle.loads(reply)
        return reply

    async def _ask(self, child: MessageStream[Reply], request: Request | None) -> Answer | bytes:
        number = next(self._numbers)
        child.send((number, request))
        self._waiting[number] = self._loop.create_future()
        try:
            return await self._waiting[number]
        except asyncio.CancelledError:
            child.send((number, None))
            raise
        finally:
            del self._waiting[number]

    async def _keep_child(self, settled: asyncio.Event) -> None:
        wait = _FIRST_WAIT
        while True:
            started = self._clock()
            await self._run_child(settled)
            if self._is_closing:  # a task group whose task has failed swallows a cancel
                return
            if self._clock() - started >= _LONGEST_WAIT:
                wait = _FIRST_WAIT
            await self._sleep(wait)
            wait = min(2 * wait, _LONGEST_WAIT)

    async def _run_child(self, settled: asyncio.Event) -> None:
        """Starts a child and uses it until it ends. `settled` is set when the first one has answered or failed."""
        try:
            with _spawned() as to_child, closing(await MessageStream.over(to_child, list[Reply])) as child:
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._pass_replies_on(child))
                    await self._ping(child)
                    if settled.is_set():
                        log.info("the second process was replaced")
                    self._child = child
                    settled.set()
                    while True:  # a call's timeout is kept by the child, so one that is stuck must be noticed
                        await asyncio.sleep(_PING_EVERY)
                        await self._ping(child)
        except Exception:
            if self._child or not settled.is_set():  # not again for each replacement that fails
                log.error("the second process does not answer, so bursts are slower until it is replaced")
        finally:
            self._child = None
            settled.set()
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_exception(CallLost())

    async def _ping(self, child: MessageStream[Reply]) -> None:
        async with asyncio.timeout(_PING_TIMEOUT):
            await self._ask(child, None)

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
                [sys.executable, "-P", "-m", __name__, __version__],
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
                orders = await daemon.receive()
                _sign_together(orders)
                for number, request in orders:
                    if request:
                        calls[number] = group.create_task(make(number, request))
                    else:
                        abandon(number)
        os._exit(0)  # at once, because the calls in hand are about to be resent


def _sign_together(orders: list[Order]) -> None:
    """Signs their JWTs, which is cheaper than one by one. If that fails, each call signs its own and may fail alone."""
    if jwts := [request.jwt for _, request in orders if request and request.jwt]:
        with suppress(Exception):
            es256.sign(jwts)


def _main() -> None:
    if sys.argv[1:] != [__version__]:  # the package was upgraded under the daemon, whose messages may differ
        sys.exit(1)
    for meant_for_the_daemon in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):  # systemd may signal every process
        signal.signal(meant_for_the_daemon, signal.SIG_IGN)
    if sys.platform == "linux":  # it then waits its turn when woken, and so takes many calls at a time
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    gc.freeze()
    gc.set_threshold(50_000)  # above what a burst has in hand
    try:
        uvloop.run(_make_calls())
    except BaseException:
        sys.exit(1)  # with no traceback, which could quote a header


if __name__ == "__main__":
    _main()
