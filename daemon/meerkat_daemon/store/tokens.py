"""Tokens, kept as hashes. They are long and random, so a fast hash is enough."""

import secrets
from hashlib import sha256
from typing import Any

import msgspec
from peewee import ModelSelect

from meerkat_daemon.events import ConfigurationChanged
from meerkat_daemon.store import tables
from meerkat_daemon.store.transaction import Transaction, as_json
from meerkatctl.core.access.tokens import Token


def digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def new_secret() -> str:
    return f"mk_{secrets.token_urlsafe(32)}"


def mint(tx: Transaction, token: Token) -> Token:
    """Stores the token, and returns it with its secret."""
    secret = new_secret()
    tx.run(tables.Token.insert(id=token.id, hash=digest(secret), data=as_json(token)))
    return msgspec.structs.replace(token, token=secret)


def by_digest(tx: Transaction, hashed: str) -> Token | None:
    data = tx.value(_unrevoked().where(tables.Token.hash == hashed))
    return None if data is None else _decode(data)


def listed(tx: Transaction) -> list[Token]:
    readable = filter(None, (_decode(data) for (data,) in tx.rows(_unrevoked())))
    return sorted(readable, key=lambda token: (token.created_at, token.id))


def none_ever(tx: Transaction) -> bool:
    return tx.value(tables.Token.select(tables.Token.id).limit(1)) is None


def revoke(tx: Transaction, token_id: str, now: int) -> Token | None:
    row = tables.Token
    query = row.update(revoked_at=now).where(row.id == token_id, row.revoked_at.is_null())
    data = tx.value(query.returning(row.data))
    tx.events.append(ConfigurationChanged())
    return None if data is None else _decode(data)


def _unrevoked() -> "ModelSelect[Any]":
    return tables.Token.select(tables.Token.data).where(tables.Token.revoked_at.is_null())


def _decode(data: str) -> Token | None:
    """A damaged token opens nothing."""
    try:
        return msgspec.json.decode(data, type=Token)
    except msgspec.DecodeError:
        return None
