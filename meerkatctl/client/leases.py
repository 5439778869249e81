"""Keeps a lease alive while work goes on."""

import logging
import threading
from collections.abc import Callable

from meerkatctl.core.errors import Conflict, NotFound, RunClosed
from meerkatctl.core.values import scrubbing

log = logging.getLogger("meerkat.lease")

_LEAST_GAP = 0.2  # seconds between renewals, however often one is asked for


class StopSignal(threading.Event):
    """An event that asks work to stop, and knows whether the work saw it. Work that did not has run to its end."""

    is_seen = False

    @property
    def is_given(self) -> bool:
        """Whether it is set, asked by anyone but the work."""
        return super().is_set()

    def is_set(self) -> bool:
        """As `Event.is_set`."""
        if is_given := super().is_set():  # unlike `wait`, it takes no lock
            self.is_seen = True
        return is_given

    def wait(self, timeout: float | None = None) -> bool:
        """As `Event.wait`."""
        if is_given := super().wait(timeout):
            self.is_seen = True
        return is_given


class Lease:
    """Calls `renew` from a thread every so many seconds, from `start` to `end`.

    A renewal that fails is logged, and the next is still made. If the daemon says that the run has ended, renewals
    end and `stopped` is set.
    """

    def __init__(
        self, name: str, renew: Callable[[], object], every: float, stopped: threading.Event | None = None
    ) -> None:
        self._name, self._renew, self._every = name, renew, every
        self._stopped = stopped or threading.Event()
        self._is_due, self._is_over = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep, name=f"lease of {name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def renew_soon(self) -> None:
        self._is_due.set()

    def end(self) -> None:
        """Stops renewing, and waits for a renewal that is under way, unless it is that renewal which asks."""
        self._is_over.set()
        self._is_due.set()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()

    def attempt(self, report: Callable[[], object]) -> None:
        """Makes one report, and treats its failure as that of a renewal."""
        try:
            report()
        except (RunClosed, NotFound, Conflict):
            self._is_over.set()
            self._stopped.set()
        except Exception as error:
            log.warning("a report on %s was not taken: %s", self._name, scrubbing.of_exception(error))

    def _keep(self) -> None:
        gap = min(_LEAST_GAP, self._every / 2)
        while True:
            self._is_due.wait(self._every - gap)
            self._is_due.clear()
            if not self._is_over.is_set():
                self.attempt(self._renew)
            if self._is_over.wait(gap):
                return
