"""Moves sealed values to the vault's newest key. Each step is one transaction, and any of them can be repeated."""

from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from msgspec.structs import replace

from meerkat_daemon.db import audit, config, nodes
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.schedules.queries import loading, saving
from meerkat_daemon.vault.vault import SIGNING_KEY, Vault, store_signing_keys
from meerkatctl.core.errors import Conflict
from meerkatctl.core.values.text import counted, listed


def move_configuration(tx: Transaction, vault: Vault, now: int) -> int:
    """The secrets and the signing keys, all together. Returns how many secrets there are."""
    configuration, newest = config.lock(tx), vault.keys[0]
    if vault.key_in_use(configuration) is newest:
        return len(configuration.secrets)
    if lacking := nodes.lacking_vault_key(tx, newest.fingerprint):
        raise Conflict(
            f"{listed(lacking, 'and')} would not open the vault; restart each with vault_key = NEW,OLD first"
        )
    for label, secret in configuration.secrets.items():
        config.put(tx, "secrets", label, replace(secret, sealed=_resealed(vault, secret.sealed, label)))
    keys = configuration.signing_keys
    store_signing_keys(tx, [replace(key, sealed=_resealed(vault, key.sealed, SIGNING_KEY)) for key in keys])
    audit.record(
        tx, audit.DATABASE_ACCESS, "vault.rekey", [("vault", counted(len(configuration.secrets), "secret"))], now
    )
    return len(configuration.secrets)


def move_open_runs(tx: Transaction, vault: Vault, keys: Sequence[int], now: int) -> None:
    """A run keeps the secrets that its call carried, to scrub them from its reports."""
    changed = []
    for schedule in loading.lock(tx, keys):
        before = [run.secrets for run in schedule.runs]
        for run in schedule.runs:
            run.secrets = {label: _resealed(vault, sealed, label) for label, sealed in run.secrets.items()}
        if before != [run.secrets for run in schedule.runs]:
            changed.append(schedule)
    saving.save(tx, changed, now)


def _resealed(vault: Vault, sealed: str, label: str) -> str:
    """What no key opens was lost already, and is left as it is."""
    newest = vault.keys[0]
    try:
        return sealed if newest.unseal(sealed, label) is not None else newest.seal(vault.unseal(sealed, label), label)
    except InvalidTag:
        return sealed
