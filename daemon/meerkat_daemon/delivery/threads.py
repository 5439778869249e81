"""Blocking work that may last for ever."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def on_its_own_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """Runs work on a new thread, not a pool's, so that if it never returns it holds up no other work or the exit."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(result)
