"""Publishing and rotating the keys that sign JWTs."""

import asyncio
from contextlib import suppress

from meerkat_daemon.db import config
from meerkat_daemon.db.errors import StoreError
from meerkat_daemon.operations.operation import Operation, Resources, writes
from meerkat_daemon.vault.signer import Signer
from meerkat_daemon.vault.vault import SIGNING_KEY, store_signing_keys
from meerkatctl.core.access import signing
from meerkatctl.core.wire import KeySet, Rotation

_READ_TIMEOUT = 1  # seconds. Services must be able to verify a call while the database is away


async def published(resources: Resources) -> KeySet:
    """The public keys, from the database if it answers, since another node may be signing with a new one."""
    configuration = resources.store.last_configuration
    with suppress(StoreError, TimeoutError):
        configuration = await asyncio.wait_for(resources.store.read(config.current), _READ_TIMEOUT)
    keys = signing.published(configuration.signing_keys, resources.now())
    return KeySet(keys=[resources.vault.signer(key).public_jwk for key in keys])


@writes
def rotate(op: Operation, *, at_once: bool) -> Rotation:
    configuration, signer = config.lock(op.tx), Signer.generate()
    sealed = op.resources.vault.key_in_use(configuration).seal(signer.pem, SIGNING_KEY)
    keys = signing.rotated(configuration.signing_keys, sealed, op.now, at_once=at_once)
    store_signing_keys(op.tx, keys)
    kid, new = signer.public_jwk["kid"], keys[-1]
    op.audit("jwt.rotate", (kid, "signs at once" if at_once else ""))
    return Rotation(kid=kid, signs_from=new.signs_from // 1000, old_key_until=signing.published_until(new) // 1000)
