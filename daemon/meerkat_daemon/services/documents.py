"""Writing a piece of configuration, with its audit entry."""

from msgspec import Struct

from meerkat_daemon.services.operation import Operation
from meerkat_daemon.store import config
from meerkatctl.core.errors import Conflict, NotFound
from meerkatctl.core.values.text import counted, quoted


def put(op: Operation, noun: str, name: str, document: Struct, detail: str = "") -> None:
    config.put(op.tx, _plural(noun), name, document)
    op.audit(f"{noun}.put", (name, detail))


def delete(op: Operation, noun: str, name: str) -> None:
    if not config.remove(op.tx, _plural(noun), name):
        raise NotFound(f"there is no {noun} {quoted(name)}; list the {_plural(noun)} to see what exists")
    op.audit(f"{noun}.delete", (name, ""))


def check_unused(noun: str, name: str, users: int) -> None:
    if users:
        used = f"{noun} {name} is used by {counted(users, 'schedule')}"
        raise Conflict(f"{used}; move or delete them first, or add force=true (--force)")


def _plural(noun: str) -> str:
    return "identities" if noun == "identity" else f"{noun}s"
