"""Looks up hosts' addresses. A name has at most one lookup at a time, on its own thread, so it delays no other name."""

import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain, zip_longest

from meerkatctl.system.shortage import Shortage, is_out_of_files

Addresses = tuple[str, ...]

_REFRESH_AFTER, _FORGET_AFTER = 1.0, 5.0  # seconds since it was found, and since it was used


@dataclass(slots=True)
class _Entry:
    addresses: Addresses
    refresh_at: float
    forget_at: float


class Resolver:
    """Caches the addresses of names in use. Threads may share it, as those of `listen --forward` do."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._entries: dict[str, _Entry] = {}
        self._lookups: dict[str, Future[Addresses]] = {}

    def known(self, name: str) -> Addresses:
        """The addresses of a name that is in use, which are refreshed in the background. Empty for any other."""
        entry, now = self._entries.get(name), self._clock()
        if entry is None or now > entry.forget_at:
            return ()
        entry.forget_at = now + _FORGET_AFTER
        if now > entry.refresh_at:
            entry.refresh_at = now + _REFRESH_AFTER
            self.look_up(name)
        return entry.addresses

    def look_up(self, name: str) -> Future[Addresses]:
        """Starts a lookup, or joins the one under way. It may end in OSError or `Shortage`."""
        with self._lock:
            if name in self._lookups:
                return self._lookups[name]
            lookup: Future[Addresses] = Future()
            lookup.set_running_or_notify_cancel()  # so that a caller who gives up cancels it for no other
            try:
                threading.Thread(target=self._run, args=(name, lookup), name="lookup", daemon=True).start()
                self._lookups[name] = lookup
            except RuntimeError:
                lookup.set_exception(Shortage())
            return lookup

    def _run(self, name: str, lookup: Future[Addresses]) -> None:
        try:
            addresses = _addresses(name)
        except Exception as error:
            with self._lock:
                self._entries.pop(name, None)
                del self._lookups[name]
            # A name that cannot be looked up for lack of files is reported as an unknown name.
            lookup.set_exception(Shortage() if is_out_of_files() else error.with_traceback(None))
        else:
            with self._lock:
                now = self._clock()
                self._entries[name] = _Entry(addresses, now + _REFRESH_AFTER, now + _FORGET_AFTER)
                del self._lookups[name]
            lookup.set_result(addresses)


def _addresses(name: str) -> Addresses:
    """Resolves a name. IPv6 and IPv4 alternate in the result, so that a family which does not work costs one try."""
    families: dict[int, list[str]] = {}
    for family, _, _, _, address in socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM):
        families.setdefault(family, []).append(str(address[0]))
    in_turns = chain.from_iterable(zip_longest(*families.values()))
    return tuple(dict.fromkeys(filter(None, in_turns)))
