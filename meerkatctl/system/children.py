"""A command in a process group of its own, so that it can be ended with whatever it started."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

from meerkatctl.system import log_writer

_TERM_TIMEOUT = 5  # seconds
_MAX_STDERR = 200  # bytes of standard error


class Child:
    """Starts a command, or raises OSError. It keeps the end of its standard error, and with `echo` passes all on."""

    def __init__(
        self, command: Sequence[str], variables: Mapping[str, str], stdin: IO[bytes] | int, *, echo: bool
    ) -> None:
        self.process = subprocess.Popen(
            command, stdin=stdin, stderr=subprocess.PIPE, env=variables, start_new_session=True
        )
        self._stderr_end = b""
        self._reader = threading.Thread(target=self._read, args=(self.process.stderr, echo), daemon=True)
        self._reader.start()

    def wait(self) -> str:
        """Waits for it, and says how it ended, with the end of its standard error."""
        code = self.process.wait()
        self._reader.join(0.5)  # a child left in the background may keep the pipe open
        how = f"exit {code}" if code >= 0 else f"ended by signal {-code}"
        return f"{how}: {self._stderr_end.decode(errors='replace')}".strip().removesuffix(":")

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

    def _read(self, stream: IO[bytes], echo: bool) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 65536):
                self._stderr_end = (self._stderr_end + chunk)[-_MAX_STDERR:]
                if echo:
                    log_writer.STDERR.write(chunk)
