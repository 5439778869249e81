"""Starts the commands of the daemon's own configuration, which attach as sessions."""

import asyncio
import logging
import os
import subprocess
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Annotated

import msgspec

from meerkat_daemon.delivery.call import Call
from meerkat_daemon.delivery.sessions.registry import SessionRegistry
from meerkat_daemon.delivery.threads import on_its_own_thread
from meerkat_daemon.events import SessionEnded, SessionRunEnded
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.values import scrubbing
from meerkatctl.core.values.durations import parse_iso, spell
from meerkatctl.system.children import Child
from meerkatctl.system.shortage import is_shortage

# Given a session's id, the variables with which a process can attach as it, for as long as the block lasts.
Credentials = Callable[[str, bool], AbstractContextManager[dict[str, str]]]

log = logging.getLogger("meerkat")


class Launcher(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A command that attaches as a session. With `roles`, a run must hold one of them."""

    command: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    roles: tuple[str, ...] = ()


class Launchers:
    def __init__(self, registry: SessionRegistry, credentials: Credentials) -> None:
        self._registry, self._credentials = registry, credentials
        self._processes: dict[str, asyncio.Task[str]] = {}
        self._dying: set[asyncio.Future[None]] = set()
        self._for_one_run: set[str] = set()
        self._awaited: Counter[str] = Counter()  # how many runs wait for each session to attach

    async def deliver(self, call: Call, name: str, launcher: Launcher, *, once: bool) -> Outcome | None:
        session, timeout = call.session or "", parse_iso(call.spec.timeout)
        if session not in self._processes:
            self._processes[session] = asyncio.create_task(self._run_process(name, launcher, session, once))
        process = self._processes[session]
        if session not in self._registry.connections:
            await self._await_arrival(session, process, timeout)
        if session not in self._registry.connections:
            reason = process.result() if process.done() else f"it did not attach within the {spell(timeout)} timeout"
            if not self._awaited[session]:  # a run with a longer timeout may still be served
                process.cancel()
            return Outcome("retryable", scrubbing.safe_detail(f"the launcher {name} failed: {reason}"))
        await self._registry.hand_over(call)
        if once:
            process.cancel()
        return None

    def on_session_ended(self, event: SessionEnded) -> None:
        if process := self._processes.get(event.session):
            process.cancel()

    def on_session_run_ended(self, event: SessionRunEnded) -> None:
        if event.session in self._for_one_run:
            self._processes[event.session].cancel()

    async def close(self) -> None:
        for process in self._processes.values():
            process.cancel()
        await asyncio.gather(*self._processes.values(), return_exceptions=True)
        await asyncio.gather(*self._dying)

    async def _await_arrival(self, session: str, process: asyncio.Task[str], limit: int) -> None:
        arrival = asyncio.create_task(self._registry.arrival(session).wait())
        self._awaited[session] += 1
        try:
            await asyncio.wait([process, arrival], timeout=limit / 1000, return_when=asyncio.FIRST_COMPLETED)
        finally:
            arrival.cancel()
            self._awaited -= Counter([session])

    async def _run_process(self, name: str, launcher: Launcher, session: str, once: bool) -> str:
        """Runs a launcher's process, and returns how it ended. Cancelling this ends the process."""
        if once:
            self._for_one_run.add(session)
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("MEERKAT_")}
        child = None
        try:
            with self._credentials(session, once) as variables:
                child = Child(launcher.command, inherited | variables, subprocess.DEVNULL)
                ending = await on_its_own_thread(child.wait)
        except OSError as error:
            if is_shortage(error):
                raise
            return f"cannot start {launcher.command[0]}: {error.strerror}"
        except asyncio.CancelledError:
            return "it was stopped"
        finally:
            # Forgotten at once, so that the next run starts another without waiting for this one's children.
            self._for_one_run.discard(session)
            self._registry.end_waiting_for(session)
            del self._processes[session]
            if child:
                self._dying.add(dying := on_its_own_thread(child.end))
                dying.add_done_callback(self._dying.discard)
        if not once:
            log.warning("the launcher %s has ended (%s), and is started again when a turn needs it", name, ending)
        return ending
