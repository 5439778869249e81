"""This process's own lack of files, memory or processes. It is no fault of a run's, so it must cost the run nothing."""

import errno
import socket
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

RETRY_WAIT = 1000  # milliseconds
_ERRORS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN, errno.ENOBUFS)


class Shortage(Exception):
    """Nothing was sent or started."""


def is_shortage(error: BaseException) -> bool:
    return isinstance(error, Shortage) or (isinstance(error, OSError) and error.errno in _ERRORS)


def is_out_of_files() -> bool:
    try:
        socket.socket().close()
    except OSError as error:
        return is_shortage(error)
    return False


def wait_out_shortage(start: Callable[[], T], stopped: threading.Event) -> T | None:
    """Calls `start` again for as long as it meets a shortage. Returns None if it is stopped first."""
    while True:
        try:
            return start()
        except (Shortage, OSError) as error:
            if not is_shortage(error):
                raise
        if stopped.wait(RETRY_WAIT / 1000):
            return None
