"""Tokens, kept as hashes. They are long and random, so a fast hash is enough."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import sha256

import msgspec

from meerkat_daemon.db import audit
from meerkat_daemon.db.tables import ANY, Condition, Tokens
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.events import ConfigurationChanged
from meerkatctl.core.access.reach import Reach
from meerkatctl.core.access.roles import Role
from meerkatctl.core.access.tokens import Token
from meerkatctl.core.values.moments import seconds

_UNREVOKED = Tokens.revoked_at.is_null()


def digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def new_secret() -> str:
    return f"mk_{secrets.token_urlsafe(32)}"


def mint(tx: Transaction, token: Token, author: audit.Author, now: int) -> Token:
    """Stores the token with its audit entry, and returns it with its secret."""
    audit.record(tx, author, "token.create", [(token.id, f"{token.name} ({token.perimeter})")], now)
    secret = new_secret()
    tx.run(Tokens.insert(id=token.id, hash=digest(secret), data=as_json(token)))
    return msgspec.structs.replace(token, token=secret)


def by_digest(tx: Transaction, hashed: str) -> Token | None:
    return next(_read(tx, _UNREVOKED & (Tokens.hash == hashed)), None)


def revoked_by_digest(tx: Transaction, hashed: str) -> Token | None:
    return next(_read(tx, ~_UNREVOKED & (Tokens.hash == hashed)), None)


def listed(tx: Transaction) -> list[Token]:
    return sorted(_read(tx, _UNREVOKED), key=lambda token: (token.created_at, token.id))


def note_use(tx: Transaction, token_id: str, minute: int) -> None:
    tx.run(Tokens.update(last_used_at=minute).where(Tokens.id == token_id))


def none_ever(tx: Transaction) -> bool:
    return tx.count(Tokens) == 0


def revoke(tx: Transaction, token: Token, author: audit.Author, now: int) -> None:
    tx.run(Tokens.update(revoked_at=now).where(Tokens.id == token.id, _UNREVOKED))
    audit.record(tx, author, "token.revoke", [(token.id, token.name)], now)
    tx.events.append(ConfigurationChanged())


def ids_within(tx: Transaction, reach: Reach, catalogue: Mapping[str, Role]) -> list[str]:
    """Of the tokens that reach no more than this, the revoked ones too."""
    return [each.id for each in _read(tx, ANY) if each.is_bounded and not reach.exceeded_by(Reach.of(each, catalogue))]


def _read(tx: Transaction, condition: Condition) -> Iterator[Token]:
    """A damaged one is left out, and so opens nothing."""
    for data, last_used_at in tx.rows(Tokens.select(Tokens.data, Tokens.last_used_at).where(condition)):
        with suppress(msgspec.DecodeError):
            token = msgspec.json.decode(data, type=Token)
            token.last_used_at = seconds(last_used_at)
            yield token
