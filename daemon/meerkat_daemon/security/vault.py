"""Seals secrets and the signing key with AES-GCM, under a key that the database never sees."""

import os
import secrets
from base64 import b64decode, b64encode
from functools import lru_cache
from pathlib import Path

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from meerkat_daemon.errors import CannotStart
from meerkat_daemon.security.signer import Signer
from meerkat_daemon.store import config
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.system.files import write_private

_NONCE = 12
_SIGNING_KEY = "the signing key"  # the spaces keep it apart from every secret's label
_RECORD = ("vault", "key")


class _Record(msgspec.Struct):
    salt: bytes
    signing_key: str


class Vault:
    def __init__(self, key_text: str, salt: bytes) -> None:
        # The key is any text, so it is stretched as a password would be.
        self._cipher = AESGCM(Scrypt(salt, length=32, n=2**14, r=8, p=1).derive(key_text.encode()))
        self.unseal = lru_cache(maxsize=4096)(self._unseal)

    def seal(self, value: str, label: str) -> str:
        """The label is authenticated, so a sealed value that is moved to another name does not open."""
        nonce = os.urandom(_NONCE)
        return b64encode(nonce + self._cipher.encrypt(nonce, value.encode(), label.encode())).decode()

    def opened(self, sealed: dict[str, str]) -> dict[str, str]:
        """The values by name, of secrets given by label."""
        return {label.rpartition("/")[2]: self.unseal(text, label) for label, text in sealed.items()}

    def _unseal(self, sealed: str, label: str) -> str:
        data = b64decode(sealed)
        return self._cipher.decrypt(data[:_NONCE], data[_NONCE:], label.encode()).decode()


def open_vault(tx: Transaction, supplied_key: str | None, key_file: Path) -> tuple[Vault, Signer]:
    """Opens the database's vault, making it on the first start. The signing key is the proof that the key fits."""
    config.lock(tx)
    stored = config.get(tx, *_RECORD)
    if stored is None and not supplied_key and not key_file.exists():
        write_private(key_file, secrets.token_urlsafe(32) + "\n")
    advice = f"set vault_key to the key that it was made with, or copy that node's vault.key to {key_file}"
    if not supplied_key and not key_file.exists():
        raise CannotStart(f"the database has a vault, and this node has no vault key; {advice}")
    key_text = (supplied_key or key_file.read_text(encoding="utf-8-sig", errors="replace")).strip()
    if stored is None:
        salt, signer = os.urandom(16), Signer.generate()
        vault = Vault(key_text, salt)
        config.put(tx, *_RECORD, _Record(salt, vault.seal(signer.pem(), _SIGNING_KEY)))
        return vault, signer
    try:
        record = msgspec.json.decode(stored, type=_Record)
    except msgspec.DecodeError as error:
        raise CannotStart(f"the database's vault is damaged ({error}); restore a backup") from None
    vault = Vault(key_text, record.salt)
    try:
        return vault, Signer.from_pem(vault.unseal(record.signing_key, _SIGNING_KEY))
    except InvalidTag:
        source = "vault_key" if supplied_key else f"the vault key in {key_file}"
        raise CannotStart(f"{source} does not open the database's vault; {advice}") from None
