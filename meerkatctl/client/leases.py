"""Keeps a lease alive while work goes on."""

import logging
import threading
from collections.abc import Callable

from meerkatctl.core.errors import Conflict, NotFound, RunClosed
from meerkatctl.core.values import scrubbing

log = logging.getLogger("meerkat.lease")

_LEAST_GAP = 0.2  # seconds between renewals, however often one is asked for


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
        self._thread = threading.Thread(target=self._keep, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def renew_soon(self) -> None:
        self._is_due.set()

    def end(self) -> None:
        """Stops renewing, and waits for a renewal that is under way."""
        self._is_over.set()
        self._is_due.set()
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
