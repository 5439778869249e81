"""What a command prints: it is passed on, and its end is kept."""

import logging
import os
from contextlib import suppress

from meerkatctl.client.listening.run import Run
from meerkatctl.core.routing import credentials
from meerkatctl.core.values import scrubbing
from meerkatctl.system.children import STDOUT

log = logging.getLogger("meerkat.session")

_HELD = 2 * scrubbing.MAX_OUTPUT  # more than is kept, so that a secret which the cut would split is still found
_LONGEST_LINE = 8192  # bytes that wait for their line's end


class Output:
    """Passes a command's standard output on as it is, and its standard error to the log, with the run on each line."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._end = bytearray()
        self._unfinished = b""
        self.secrets = [*credentials.literals(run.given), *_secrets_in_the_environment()]

    def hear(self, stream: int, chunk: bytes) -> None:
        self._end += chunk
        del self._end[:-_HELD]
        if stream == STDOUT:
            with suppress(OSError):  # a full disk, or a reader that has left
                while chunk:
                    chunk = chunk[os.write(STDOUT, chunk) :]
            return
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        for line in lines:
            self._log(line)
        if len(self._unfinished) > _LONGEST_LINE:
            self.flush()

    def flush(self) -> None:
        """Logs a line that has no end yet."""
        line, self._unfinished = self._unfinished, b""
        if line:
            self._log(line)

    def kept(self) -> str:
        """The end of both streams, without secrets."""
        return scrubbing.of_output(bytes(self._end), self.secrets)

    def _log(self, line: bytes) -> None:
        log.info("%s | %s", self._run, line.decode(errors="replace").rstrip("\r").expandtabs())


def _secrets_in_the_environment() -> list[str]:
    return [value for value in credentials.literals_among(os.environ.items()) if not _is_a_file(value)]


def _is_a_file(value: str) -> bool:
    """PWD and SSH_AUTH_SOCK are named like credentials, and only hold a path."""
    return value.startswith("/") and os.access(value, os.F_OK)
