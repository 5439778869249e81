"""Finds the token that a request bears."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from meerkat_daemon.access import queries
from meerkat_daemon.api.context import Launched
from meerkat_daemon.db.errors import StoreError
from meerkat_daemon.db.store import Store, ignore_outcome
from meerkat_daemon.ids import new_id
from meerkatctl.core.access.tokens import Perimeter, Token
from meerkatctl.core.errors import Unauthenticated
from meerkatctl.core.targets.destinations import holder_of
from meerkatctl.core.values.durations import MINUTE
from meerkatctl.core.values.text import quoted

# How long a token is trusted without asking the database, and so how long a revocation can take if its event is lost.
_TRUST_FOR = 1000
_SUPPLIED_ROOT = Token(id="tok_root", name="root", perimeter="root", created_at=0)

log = logging.getLogger("meerkat")


class Authenticator:
    def __init__(
        self, store: Store, now: Callable[[], int], monotonic: Callable[[], int], root_token: str | None
    ) -> None:
        self._store, self._now, self._monotonic = store, now, monotonic
        self._unstored = {queries.digest(root_token): _SUPPLIED_ROOT} if root_token else {}
        self.launched: dict[str, Launched] = {}  # by token id
        self._recent: dict[str, Token] = {}
        self._scrapers: dict[str, Token] = {}  # those that have read metrics, kept through an outage
        self._lookups: dict[str, asyncio.Task[Token | None]] = {}
        self._forget_at = 0
        self.revoked_uses = 0
        self._noted_at: dict[str, int] = {}  # the minute in which each token's use was last stored or logged
        self._notes: set[asyncio.Task[None]] = set()

    def issue(self, name: str, perimeter: Perimeter) -> str:
        """Makes a token that is never stored, so only this process knows it. Returns its secret."""
        secret = queries.new_secret()
        self._unstored[queries.digest(secret)] = Token(id=new_id("tok"), name=name, perimeter=perimeter, created_at=0)
        return secret

    @contextmanager
    def lend(self, session: str, once: bool) -> Iterator[str]:
        """Makes a token for the length of the block, with which a launcher's process attaches as one session."""
        secret = self.issue(holder_of(session), "identity")
        token = self._unstored[queries.digest(secret)]
        token.identity, self.launched[token.id] = token.name, Launched(session, once)
        try:
            yield secret
        finally:
            del self._unstored[queries.digest(secret)], self.launched[token.id]

    async def authenticate(self, authorization: str, *, through_an_outage: bool = False) -> Token:
        """Finds a request's token. With `through_an_outage`, for metrics, a known one passes without the database."""
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise Unauthenticated("no token was sent; add the header Authorization: Bearer TOKEN")
        digest = queries.digest(secret.strip())
        if digest in self._unstored:
            return self._unstored[digest]
        if self._monotonic() >= self._forget_at:
            self._forget_tokens()
            self._forget_at = self._monotonic() + _TRUST_FOR
        recent = self._recent  # if it is forgotten during the query, so is the query's answer
        try:
            token = recent.get(digest) or await asyncio.shield(self._look_up(digest))
        except StoreError:
            if not (through_an_outage and (token := self._scrapers.get(digest))):
                raise
        if token is None:
            await self._log_if_revoked(digest)
            raise Unauthenticated("the token is unknown or revoked; ask root for one, or see meerkatctl token recover")
        if token.has_expired(self._now()):
            raise Unauthenticated("the token has expired; ask root for a new one (meerkatctl token create)")
        (self._scrapers if through_an_outage else recent)[digest] = token
        self._note_use(token)
        return token

    def recheck_tokens(self) -> None:
        """Forgets cached tokens, as one may be revoked. Those that read metrics are looked up again at once."""
        self._forget_tokens()
        for digest in self._scrapers:
            self._look_up(digest)

    def _forget_tokens(self) -> None:
        self._recent, self._lookups = {}, {}

    def _note_use(self, token: Token) -> None:
        """Stores a token's last use, once a minute, in the background. It is lost if the database is away."""
        if (minute := self._new_minute(token.id)) is not None:
            note = asyncio.create_task(self._store.write(lambda tx: queries.note_use(tx, token.id, minute)))
            self._notes.add(note)
            note.add_done_callback(self._notes.discard)
            note.add_done_callback(ignore_outcome)

    async def _log_if_revoked(self, digest: str) -> None:
        if token := await self._store.read(lambda tx: queries.revoked_by_digest(tx, digest)):
            self.revoked_uses += 1
            if self._new_minute(f"revoked {token.id}") is not None:
                log.warning("the revoked token %s (%s) is still being used", quoted(token.name), token.id)

    def _new_minute(self, subject: str) -> int | None:
        """Returns this minute's start on the first call in it for `subject`, and None on later ones."""
        minute = self._now() // MINUTE * MINUTE
        if self._noted_at.get(subject) == minute:
            return None
        self._noted_at[subject] = minute
        return minute

    def _look_up(self, digest: str) -> asyncio.Task[Token | None]:
        """Reads a token from the database. Requests that bear the same one at the same time share the query."""

        async def look_up() -> Token | None:
            if (token := await self._store.read(lambda tx: queries.by_digest(tx, digest))) is None:
                self._scrapers.pop(digest, None)
            return token

        def finished(lookup: asyncio.Task[Token | None]) -> None:
            del lookups[digest]
            ignore_outcome(lookup)

        if digest not in (lookups := self._lookups):
            lookups[digest] = asyncio.create_task(look_up())
            lookups[digest].add_done_callback(finished)
        return lookups[digest]
