"""Starts the commands of the daemon's own configuration, which attach as sessions."""

import asyncio
import os
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from meerkat_daemon.delivery.switchboard import Switchboard
from meerkat_daemon.delivery.target import Call
from meerkat_daemon.settings import Launcher
from meerkat_daemon.store.changes import Changes
from meerkatctl.core import outcomes
from meerkatctl.core.durations import parse_iso, spell
from meerkatctl.core.outcomes import Outcome

# Given a session's id, the variables with which a process can attach as it, for as long as the block lasts.
Credentials = Callable[[str, bool], AbstractContextManager[dict[str, str]]]

_TERM_PATIENCE = 5  # seconds


class Launchers:
    def __init__(self, switchboard: Switchboard, credentials: Credentials) -> None:
        self._switchboard, self._credentials = switchboard, credentials
        self._processes: dict[str, asyncio.Task[str]] = {}
        self._for_one_run: set[str] = set()

    async def deliver(self, call: Call, name: str, launcher: Launcher, *, once: bool) -> Outcome | None:
        session, timeout = call.session or "", parse_iso(call.spec.timeout)
        if session not in self._processes:
            self._processes[session] = asyncio.create_task(self._keep(launcher, session, once))
        process = self._processes[session]
        if session not in self._switchboard.lines:
            arrival = asyncio.create_task(self._switchboard.arrival(session).wait())
            try:
                await asyncio.wait([process, arrival], timeout=timeout / 1000, return_when=asyncio.FIRST_COMPLETED)
            finally:
                arrival.cancel()
        if session not in self._switchboard.lines:
            reason = process.result() if process.done() else f"it did not attach within the {spell(timeout)} timeout"
            process.cancel()
            return Outcome("failed", outcomes.safe_detail(f"the launcher {name} failed: {reason}"))
        await self._switchboard.hand_over(call)
        if once:
            process.cancel()
        return None

    def hear(self, changes: Changes) -> None:
        for session, run_id in changes.stopped:
            if session in self._processes and (run_id is None or session in self._for_one_run):
                self._processes[session].cancel()

    async def close(self) -> None:
        for process in self._processes.values():
            process.cancel()
        await asyncio.gather(*self._processes.values(), return_exceptions=True)

    async def _keep(self, launcher: Launcher, session: str, once: bool) -> str:
        """Lasts as long as the process, and says how that ended. Cancelling it ends the process."""
        self._for_one_run.update([session] if once else [])
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("MEERKAT_")}
        try:
            with self._credentials(session, once) as variables:
                return await _run(launcher.command, inherited | variables)
        finally:
            self._for_one_run.discard(session)
            self._switchboard.note_attached(session)
            del self._processes[session]


async def _run(command: tuple[str, ...], variables: dict[str, str]) -> str:
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    try:
        child = await asyncio.create_subprocess_exec(
            *command, env=variables, stdin=nothing, stderr=pipe, start_new_session=True
        )
    except OSError as error:
        return f"cannot start {command[0]}: {error.strerror}"
    assert child.stderr
    said = b""
    try:
        while chunk := await child.stderr.read(65536):
            said = (said + chunk)[-200:]
        return f"it exited with {await child.wait()} before attaching: {said.decode(errors='replace')}".removesuffix(
            ": "
        )
    except asyncio.CancelledError:
        for how in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, TimeoutError, asyncio.CancelledError):
                os.killpg(child.pid, how)
                await asyncio.wait_for(child.communicate(), _TERM_PATIENCE)
        return "it was stopped"
