"""Runs one fixed command for each run. A schedule gives it data, and never chooses it."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO

from meerkatctl.client.work import Run
from meerkatctl.core import outcomes
from meerkatctl.core.outcomes import Outcome

TRY_LATER = 75  # EX_TEMPFAIL
_TERM_PATIENCE = 3  # seconds
_KEPT = 240  # bytes of standard error


def run_command(command: Sequence[str], run: Run, _body: object) -> Outcome:
    # A file, not a pipe: a command that never reads its input must not block the writer.
    with TemporaryFile() as body:
        body.write(run.payload()[0])
        body.seek(0)
        try:
            child = subprocess.Popen(
                command, stdin=body, stderr=subprocess.PIPE, env=_variables(run), start_new_session=True
            )
        except OSError as error:
            return Outcome("failed", outcomes.safe_detail(f"cannot start {command[0]}: {error.strerror}"))
    said = bytearray()
    reader = threading.Thread(target=_pass_on, args=(child.stderr, said), daemon=True)
    reader.start()
    while child.poll() is None and not run.stopped.wait(0.05):
        pass
    if child.returncode is None:
        _end_with_its_children(child)
        return Outcome("failed", "the listener stopped, and ended the command")
    reader.join(1)  # a child left in the background may keep the pipe open
    if child.returncode == 0:
        return Outcome("done", "exit 0")
    how = f"exit {child.returncode}" if child.returncode > 0 else f"ended by signal {-child.returncode}"
    detail = outcomes.safe_detail(f"{how}: {said.decode(errors='replace')}".strip().removesuffix(":"))
    return Outcome("deferred" if child.returncode == TRY_LATER else "failed", detail)


def _variables(run: Run) -> dict[str, str]:
    job = {
        "": run.schedule_id,
        "_NAME": run.given.name,
        "_RUN": run.id,
        "_ATTEMPT": str(run.attempt),
        "_DUE": run.due,
        "_ROLES": ",".join(run.roles),
        "_PATH": run.path,
        "_TENANT": run.given.tenant_id or "",
        "_FLOW": run.flow or "",
    }
    return os.environ | {f"MEERKAT_JOB{name}": value for name, value in job.items()}


def _pass_on(stream: IO[bytes], said: bytearray) -> None:
    with stream:
        while chunk := os.read(stream.fileno(), 65536):
            said[:] = (said + chunk)[-_KEPT:]
            with suppress(OSError):
                sys.stderr.buffer.write(chunk)
                sys.stderr.flush()


def _end_with_its_children(child: subprocess.Popen[bytes]) -> None:
    for how in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(child.pid, how)
            child.wait(_TERM_PATIENCE)
