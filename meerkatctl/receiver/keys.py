"""The daemon's public keys, fetched when they are needed."""

import threading
import time
from collections.abc import Callable

import httpx
import jwt

from meerkatctl.client.answers import decode
from meerkatctl.client.contexts import Context
from meerkatctl.client.transport import http_options, raising_unreachable
from meerkatctl.core.errors import Unreachable
from meerkatctl.core.wire import KeySet
from meerkatctl.receiver.replies import Rejected

FRESH_FOR = 300  # seconds. A key that the daemon has withdrawn is trusted no longer than this
COOL_DOWN = 2  # seconds after a fetch that did not help, so that forged calls cannot flood the daemon
_TIMEOUT = 5


class Keys:
    def __init__(self, locate: Callable[[], Context], clock: Callable[[], float] = time.monotonic) -> None:
        self._locate, self._clock, self._lock = locate, clock, threading.Lock()
        self._known: dict[str, jwt.PyJWK] = {}
        self._stale_at = self._quiet_until = float("-inf")
        self._failure: str | None = None

    def get(self, key_id: str) -> jwt.PyJWK | None:
        """Returns the key with this id, if there is one. While the daemon is away, the last keys fetched are used."""
        if self._wants_fetch(key_id):
            with self._lock:
                if self._wants_fetch(key_id):
                    self._refresh(key_id)
        if key_id not in self._known and self._failure:
            raise Rejected(503, f"the caller cannot be checked: {self._failure}")
        return self._known.get(key_id)

    def _wants_fetch(self, key_id: str) -> bool:
        now = self._clock()
        return (key_id not in self._known or now >= self._stale_at) and now >= self._quiet_until

    def _refresh(self, key_id: str) -> None:
        try:
            self._known, self._failure = self._fetch(), None
            self._stale_at = self._clock() + FRESH_FOR
        except Unreachable as error:
            self._failure = str(error)
        if self._failure or key_id not in self._known:
            self._quiet_until = self._clock() + COOL_DOWN

    def _fetch(self) -> dict[str, jwt.PyJWK]:
        context = self._locate()
        with httpx.Client(**http_options(context, _TIMEOUT)) as http:
            request = http.build_request("GET", f"{(context.url or '').rstrip('/')}/.well-known/jwks.json")
            with raising_unreachable(request):
                published = decode(http.send(request), KeySet)
        return {key["kid"]: jwt.PyJWK(key) for key in published.keys}
