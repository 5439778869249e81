"""A command in a process group of its own, so that it can be ended with whatever it started."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing, suppress
from typing import IO

from meerkatctl.core.values import scrubbing
from meerkatctl.system.pipes import Pipes

STDOUT, STDERR = 1, 2
_TERM_TIMEOUT = 5  # seconds
_MAX_STDERR = 200  # bytes of standard error
_HELD = 16 * 1024  # more than that, so that a secret which the cut would split is still found


class Child:
    """Starts a command, or raises OSError. It keeps the end of its standard error.

    `hear` is given all that it writes to either stream, on another thread. Without that, its standard output is ours.
    """

    def __init__(
        self,
        command: Sequence[str],
        variables: Mapping[str, str],
        stdin: IO[bytes] | int,
        hear: Callable[[int, bytes], None] | None = None,
    ) -> None:
        pipes = Pipes(STDOUT, STDERR) if hear else Pipes(STDERR)
        out, err = pipes.write_ends.get(STDOUT), pipes.write_ends[STDERR]
        try:
            self.process = subprocess.Popen(
                command, stdin=stdin, stdout=out, stderr=err, env=variables, start_new_session=True
            )
        except BaseException:
            pipes.close()
            raise
        pipes.close_write_ends()
        self._stderr_end = b""
        self._reader = threading.Thread(target=self._read, args=(pipes, hear), daemon=True)
        self._reader.start()

    def wait(self, secrets: Collection[str] = ()) -> str:
        """Waits for it, and says how it ended, with the end of its standard error."""
        code = self.process.wait()
        self._reader.join(0.5)  # a child left in the background may keep the pipe open
        how = f"exit {code}" if code >= 0 else f"ended by signal {-code}"
        return f"{how}: {scrubbing.of_output(self._stderr_end, secrets, _MAX_STDERR)}".strip().removesuffix(":")

    def end(self) -> None:
        """Ends the group, and gives all of it time to clean up: a shell dies well before what it started."""
        deadline = time.monotonic() + _TERM_TIMEOUT
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
            os.killpg(self.process.pid, signal.SIGTERM)
            while time.monotonic() < deadline:
                time.sleep(0.02)
                self.process.poll()
                os.killpg(self.process.pid, 0)
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _read(self, pipes: Pipes, hear: Callable[[int, bytes], None] | None) -> None:
        with closing(pipes):
            for stream, chunk in pipes.read():
                if stream == STDERR:
                    self._stderr_end = (self._stderr_end + chunk)[-_HELD:]
                if hear:
                    hear(stream, chunk)
