"""Finds the token that a request bears."""

from hmac import compare_digest

from meerkat_daemon.engine.clock import Clock
from meerkat_daemon.store import tokens
from meerkat_daemon.store.changes import Changes
from meerkat_daemon.store.store import Store
from meerkatctl.core.access import Token
from meerkatctl.core.errors import Unauthenticated

# How long a token is trusted without asking the database, and so how long a revocation can take if no doorbell rings.
_MEMORY = 1000
_SUPPLIED_ROOT = Token(id="tok_root", name="root", perimeter="root", created_at=0)


class Keyring:
    def __init__(self, store: Store, clock: Clock, root_token: str | None) -> None:
        self._store, self._clock = store, clock
        self._root = tokens.digest(root_token) if root_token else ""
        self._recent: dict[str, Token] = {}
        self._forget_at = 0
        store.listeners.append(self._hear)

    async def identify(self, authorization: str) -> Token:
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise Unauthenticated("no token was sent; add the header Authorization: Bearer TOKEN")
        digest = tokens.digest(secret.strip())
        if compare_digest(digest, self._root):
            return _SUPPLIED_ROOT
        if self._clock.monotonic() >= self._forget_at:
            self._recent, self._forget_at = {}, self._clock.monotonic() + _MEMORY
        recent = self._recent  # if it is forgotten during the query, so is the query's answer
        token = recent.get(digest) or await self._store.read(lambda tx: tokens.by_digest(tx, digest))
        if token is None:
            raise Unauthenticated("the token is unknown or revoked; ask root for one, or see meerkatctl token recover")
        if token.has_expired(self._clock.now()):
            raise Unauthenticated("the token has expired; ask root for a new one (meerkatctl token create)")
        recent[digest] = token
        return token

    def _hear(self, changes: Changes) -> None:
        if changes.config:
            self._recent = {}
