"""Writing a piece of configuration, with its audit entry."""

from collections.abc import Callable

from msgspec import Struct

from meerkat_daemon.api.endpoint import RequestContext
from meerkat_daemon.store import config
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core.errors import Conflict, NotFound
from meerkatctl.core.values import decoding
from meerkatctl.core.values.text import counted, quoted


def fields(ask: RequestContext) -> decoding.Fields:
    return decoding.fields_of(decoding.check_json(ask.body))


def put(ask: RequestContext, tx: Transaction, noun: str, name: str, document: Struct, detail: str) -> None:
    config.put(tx, _plural(noun), name, document)
    ask.audit(tx, f"{noun}.put", (name, detail))


def delete(ask: RequestContext, tx: Transaction, noun: str, name: str) -> None:
    if not config.remove(tx, _plural(noun), name):
        raise NotFound(f"there is no {noun} {quoted(name)}; list the {_plural(noun)} to see what exists")
    ask.audit(tx, f"{noun}.delete", (name, ""))


def check_unused(noun: str, name: str, force: bool, count_users: Callable[[], int]) -> None:
    if not force and (users := count_users()):
        used = f"{noun} {name} is used by {counted(users, 'schedule')}"
        raise Conflict(f"{used}; move or delete them first, or add force=true (--force)")


def _plural(noun: str) -> str:
    return "identities" if noun == "identity" else f"{noun}s"
