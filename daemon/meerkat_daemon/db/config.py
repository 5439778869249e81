"""Routes, roles, organisations, secrets and settings: small documents, read as one snapshot."""

import logging
from collections.abc import Callable

import msgspec

from meerkat_daemon.db.tables import Config, Revision
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.events import ConfigurationChanged
from meerkatctl.core.access.organisations import Tenant
from meerkatctl.core.access.roles import Role
from meerkatctl.core.access.signing import SigningKey
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.mutes import Mute
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.retention import MAX_DAYS, Past, Retention
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.routing.routes import Route
from meerkatctl.core.routing.secrets import SealedSecret
from meerkatctl.core.targets.sessions import Identity, Mob

# The kinds that a snapshot holds, under the names of its fields.
_SHAPES = {
    "routes": Route,
    "roles": Role,
    "tenants": Tenant,
    "secrets": SealedSecret,
    "identities": Identity,
    "mobs": Mob,
    "holds": Hold,
    "alerts": Alert,
    "mutes": Mute,
}
RETENTION = ("settings", "schedules")
PAST = ("settings", "past")
VAULT = ("vault", "key")

log = logging.getLogger("meerkat")


class VaultRecord(msgspec.Struct):
    """The salt of the vault's key, and the signing keys, oldest first. Those also prove that a vault key fits."""

    salt: bytes
    signing_keys: list[SigningKey]


def current(tx: Transaction) -> Configuration:
    """From memory, unless it has changed since."""
    _, confirmed = check_later(tx)
    return confirmed()


def check_later(tx: Transaction) -> tuple[Configuration, Callable[[], Configuration]]:
    """The one in memory, and a way to get the current one, which is most often the same."""
    known, reply = tx.memory.configuration, tx.send("SELECT number FROM config_revision")
    return known, lambda: _at_revision(tx, known, reply.rows[0][0])


def _at_revision(tx: Transaction, known: Configuration, revision: int) -> Configuration:
    if known.revision != revision:
        known = _load(tx, revision)
        if ConfigurationChanged() not in tx.events:  # what this transaction changed may yet be rolled back
            tx.memory.configuration = known
    return known


def lock(tx: Transaction) -> Configuration:
    """Makes changes of configuration take turns, so that what was checked still holds at the commit."""
    tx.run(Revision.update(number=Revision.number))
    return current(tx)


def get(tx: Transaction, kind: str, name: str) -> str | None:
    data: str | None = tx.value(Config.select(Config.data).where(Config.kind == kind, Config.name == name))
    return data


def put(tx: Transaction, kind: str, name: str, document: msgspec.Struct | str) -> None:
    remove(tx, kind, name)
    tx.run(Config.insert(kind=kind, name=name, data=as_json(document)))


def change_past(tx: Transaction, **changes: object) -> None:
    put(tx, *PAST, msgspec.structs.replace(lock(tx).past, **changes))


def remove(tx: Transaction, kind: str, name: str) -> bool:
    tx.run(Revision.update(number=Revision.number + 1))
    tx.events.append(ConfigurationChanged())
    return tx.run(Config.delete().where(Config.kind == kind, Config.name == name)) == 1


def _load(tx: Transaction, revision: int) -> Configuration:
    loaded = Configuration(revision=revision, signing_keys=tx.memory.configuration.signing_keys)
    for kind, name, data in tx.rows(Config.select(Config.kind, Config.name, Config.data).order_by(Config.name)):
        try:
            if kind in _SHAPES:
                getattr(loaded, kind)[name] = msgspec.json.decode(data, type=_SHAPES[kind])
            elif (kind, name) == RETENTION:
                loaded.retention = msgspec.json.decode(data, type=Retention)
            elif (kind, name) == PAST:
                loaded.past = msgspec.json.decode(data, type=Past)
            elif (kind, name) == VAULT:
                loaded.signing_keys = msgspec.json.decode(data, type=VaultRecord).signing_keys
        except msgspec.DecodeError as error:
            log.error("%s/%s cannot be read (%s), and counts as absent until it is written again", kind, name, error)
            if (kind, name) == RETENTION:
                loaded.retention = Retention(retention_days=MAX_DAYS, trash_days=MAX_DAYS)  # so that nothing is swept
    loaded.channel_secrets = {alert.url_secret for alert in loaded.alerts.values() if alert.url_secret}
    return loaded
