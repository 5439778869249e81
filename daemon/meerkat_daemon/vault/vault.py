"""Seals secrets and the signing keys with AES-GCM, under a key that the database never sees."""

import os
import secrets
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from meerkat_daemon.db import config
from meerkat_daemon.db.config import VaultRecord
from meerkat_daemon.db.migrations import runner
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.errors import CannotStart
from meerkat_daemon.vault.signer import Signer
from meerkatctl.core.access.signing import SigningKey
from meerkatctl.core.configuration import Configuration
from meerkatctl.system.files import write_private

T = TypeVar("T")

_NONCE = 12
SIGNING_KEY = "the signing key"  # the spaces keep it apart from every secret's label


def new_salt() -> bytes:
    return os.urandom(16)


def stretch(text: str, salt: bytes) -> bytes:
    """Derives a cipher key from a vault key. That may be any text, so it is stretched as a password would be."""
    return Scrypt(salt, length=32, n=2**14, r=8, p=1).derive(text.encode())


class VaultKey:
    def __init__(self, text: str, salt: bytes) -> None:
        derived = stretch(text, salt)
        self._cipher, self.fingerprint = AESGCM(derived), sha256(derived).hexdigest()[:16]

    def seal(self, value: str, label: str) -> str:
        """Encrypts a value. The label is authenticated, so a value that is moved to another name does not open."""
        nonce = os.urandom(_NONCE)
        return b64encode(nonce + self._cipher.encrypt(nonce, value.encode(), label.encode())).decode()

    def unseal(self, sealed: str, label: str) -> str | None:
        """Decrypts a value. Returns None if it was sealed with another key."""
        data = b64decode(sealed)
        with suppress(InvalidTag):
            return self._cipher.decrypt(data[:_NONCE], data[_NONCE:], label.encode()).decode()
        return None


class Vault:
    """A node's vault keys. Any of them may open a value, so the node goes on working during a rekey."""

    def __init__(self, texts: Sequence[str], salt: bytes) -> None:
        self.keys = [VaultKey(text, salt) for text in texts]  # newest first
        self.unseal = lru_cache(maxsize=4096)(self._unseal)
        self.signer = lru_cache(maxsize=8)(self._signer)

    def key_in_use(self, configuration: Configuration) -> VaultKey:
        """The key that the database is sealed with. Lock the configuration before sealing with it."""
        for key in self.keys:
            if key.unseal(configuration.signing_keys[0].sealed, SIGNING_KEY):
                return key
        raise CannotStart("the vault has been moved to a key that this node lacks; add it to vault_key")

    def opened(self, sealed: dict[str, str]) -> dict[str, str]:
        """Unseals secrets that are given by label, and returns their values by name."""
        return {label.rpartition("/")[2]: self.unseal(text, label) for label, text in sealed.items()}

    def _unseal(self, sealed: str, label: str) -> str:
        for key in self.keys:
            if (value := key.unseal(sealed, label)) is not None:
                return value
        raise InvalidTag

    def _signer(self, key: SigningKey) -> Signer:
        return Signer(self.unseal(key.sealed, SIGNING_KEY))


class KeySource(NamedTuple):
    """Where the vault's keys come from: the setting, or else a file."""

    supplied: Sequence[str]
    file: Path

    @property
    def next_file(self) -> Path:
        """The new key's file, which exists only during a rekey, or after one that was cut short."""
        return self.file.with_name(f"{self.file.name}.new")

    def texts(self) -> Sequence[str]:
        files = (each for each in (self.next_file, self.file) if each.exists())
        return self.supplied or [each.read_text(encoding="utf-8-sig", errors="replace").strip() for each in files]


def write_new_key(file: Path) -> None:
    write_private(file, secrets.token_urlsafe(32) + "\n")


def read_record(tx: Transaction) -> VaultRecord | None:
    stored = config.get(tx, *config.VAULT)
    return None if stored is None else _decode(stored, VaultRecord)


def store_signing_keys(tx: Transaction, keys: list[SigningKey]) -> None:
    record = read_record(tx)
    assert record
    config.put(tx, *config.VAULT, msgspec.structs.replace(record, signing_keys=keys))


def check_key_fits(tx: Transaction, source: KeySource) -> None:
    """Refuses a wrong key before the database is migrated, so that a bad start stops no other node."""
    if stored := runner.stored_vault(tx):
        proof = _decode(stored, runner.VaultProof)
        _checked_vault(proof.salt, proof.sealed, source)


def open_vault(tx: Transaction, source: KeySource) -> Vault:
    """Opens the database's vault, making it on the first start."""
    config.lock(tx)
    record = read_record(tx)
    if record is None:
        return _make_vault(tx, source)
    return _checked_vault(record.salt, record.signing_keys[0].sealed, source)


def _decode(stored: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(stored, type=shape)
    except msgspec.DecodeError as error:
        raise CannotStart(f"the database's vault is damaged ({error}); restore a backup") from None


def _checked_vault(salt: bytes, signing_key: str, source: KeySource) -> Vault:
    advice = f"set vault_key to the key that it is sealed with, or copy that node's vault.key to {source.file}"
    if not (texts := source.texts()):
        raise CannotStart(f"the database has a vault, and this node has no vault key; {advice}")
    vault = Vault(texts, salt)
    try:
        vault.unseal(signing_key, SIGNING_KEY)
    except InvalidTag:
        given = "vault_key" if source.supplied else f"the vault key in {source.file}"
        raise CannotStart(f"{given} does not open the database's vault; {advice}") from None
    return vault


def _make_vault(tx: Transaction, source: KeySource) -> Vault:
    if not source.texts():
        write_new_key(source.file)
    vault = Vault(source.texts(), salt := new_salt())
    first = SigningKey(vault.keys[0].seal(Signer.generate().pem, SIGNING_KEY))
    config.put(tx, *config.VAULT, VaultRecord(salt, [first]))
    return vault
