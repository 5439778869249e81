"""Tokens, kept as hashes. They are long and random, so a fast hash is enough."""

import secrets
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

import msgspec

from meerkat_daemon.db.tables import ANY, Tokens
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


def mint(tx: Transaction, token: Token) -> Token:
    """Stores the token, and returns it with its secret."""
    secret = new_secret()
    tx.run(Tokens.insert(id=token.id, hash=digest(secret), data=as_json(token)))
    return msgspec.structs.replace(token, token=secret)


def by_digest(tx: Transaction, hashed: str) -> Token | None:
    return next(iter(_read(tx, _UNREVOKED & (Tokens.hash == hashed))), None)


def revoked_by_digest(tx: Transaction, hashed: str) -> Token | None:
    return next(iter(_read(tx, ~_UNREVOKED & (Tokens.hash == hashed))), None)


def listed(tx: Transaction) -> list[Token]:
    return sorted(_read(tx, _UNREVOKED), key=lambda token: (token.created_at, token.id))


def note_use(tx: Transaction, token_id: str, minute: int) -> None:
    tx.run(Tokens.update(last_used_at=minute).where(Tokens.id == token_id))


def none_ever(tx: Transaction) -> bool:
    return tx.value(Tokens.select(Tokens.id).limit(1)) is None


def revoke(tx: Transaction, token_id: str, now: int) -> None:
    tx.run(Tokens.update(revoked_at=now).where(Tokens.id == token_id, _UNREVOKED))
    tx.events.append(ConfigurationChanged())


def ids_within(tx: Transaction, reach: Reach, catalogue: Mapping[str, Role]) -> list[str]:
    """Of the tokens that reach no more than this, the revoked ones too."""
    return [each.id for each in _read(tx, ANY) if each.is_bounded and not reach.exceeded_by(Reach.of(each, catalogue))]


def _read(tx: Transaction, condition: Any) -> Iterator[Token]:
    for data, last_used_at in tx.rows(Tokens.select(Tokens.data, Tokens.last_used_at).where(condition)):
        if token := _decode(data):
            token.last_used_at = seconds(last_used_at)
            yield token


def _decode(data: str) -> Token | None:
    """Decodes a stored token. A damaged one gives None, and so opens nothing."""
    try:
        return msgspec.json.decode(data, type=Token)
    except msgspec.DecodeError:
        return None
