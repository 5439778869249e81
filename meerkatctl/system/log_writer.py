"""Writes to standard error from a thread, so that a reader which has stalled holds up no work."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress

_MAX_BACKLOG = 8 * 1024 * 1024  # bytes; the lines of a burst of 30,000 runs


class LogWriter:
    """Queues bytes for a descriptor. Lines beyond the backlog are dropped, and their count is written later."""

    def __init__(self, descriptor: int, max_backlog: int = _MAX_BACKLOG) -> None:
        self.dropped = 0
        self.format_notice: Callable[[str], str] = lambda message: message
        self._descriptor, self._max_backlog = descriptor, max_backlog
        self._changed = threading.Condition()
        self._waiting: list[bytes] = []
        self._backlog = self._reported_drops = 0
        self._thread: threading.Thread | None = None

    def write(self, data: bytes) -> None:
        with self._changed:
            if self._backlog + len(data) > self._max_backlog:
                self.dropped += data.count(b"\n")
                return
            self._queue(data)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._write_waiting, daemon=True)
                self._thread.start()

    def flush(self, timeout: float = 2) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._backlog, timeout)

    def _queue(self, data: bytes) -> None:
        self._waiting.append(data)
        self._backlog += len(data)
        self._changed.notify_all()

    def _write_waiting(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                data, self._waiting = b"".join(self._waiting), []
            unwritten = memoryview(data)
            with suppress(OSError):  # a full disk, or a reader that has left
                while unwritten:
                    unwritten = unwritten[os.write(self._descriptor, unwritten) :]
            with self._changed:
                self._backlog -= len(data)
                self.dropped += bytes(unwritten).count(b"\n")
                if not unwritten:
                    self._report_drops()
                self._changed.notify_all()

    def _report_drops(self) -> None:
        if unreported := self.dropped - self._reported_drops:
            self._reported_drops = self.dropped
            notice = self.format_notice(f"{unreported:,} lines were dropped, because standard error was not being read")
            self._queue(f"{notice}\n".encode())


STDERR = LogWriter(2)


class Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        STDERR.write(f"{self.format(record)}\n".encode(errors="backslashreplace"))

    def flush(self) -> None:
        STDERR.flush()
