"""Writing a piece of configuration, with its audit entry."""

from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from meerkat_daemon.services.operation import Operation
from meerkat_daemon.store import audit, config
from meerkatctl.core.errors import Conflict, NotFound
from meerkatctl.core.values import structs
from meerkatctl.core.values.text import counted, quoted

_NEVER_TOLD = ("sealed", "updatedAt")  # of a secret


def put(op: Operation, noun: str, name: str, document: Struct, detail: str = "") -> None:
    old = _stored(op, noun, name)
    config.put(op.tx, _plural(noun), name, document)
    op.audit(f"{noun}.put", (name, detail), changes=changes(old, document))


def delete(op: Operation, noun: str, name: str) -> None:
    old = _stored(op, noun, name)
    if not config.remove(op.tx, _plural(noun), name):
        raise NotFound(f"there is no {noun} {quoted(name)}; list the {_plural(noun)} to see what exists")
    op.audit(f"{noun}.delete", (name, ""), changes=changes(old, None))


def check_unused(noun: str, name: str, users: int) -> None:
    if users:
        used = f"{noun} {name} is used by {counted(users, 'schedule')}"
        raise Conflict(f"{used}; move or delete them first, or add force=true (--force)")


def changes(old: Struct | None, new: Struct | None) -> audit.Changes:
    """The fields that differ, each with its old and its new value."""
    given = [structs.given(each) for each in (old, new) if each]
    names = dict.fromkeys(name for each in given for name in each if name not in _NEVER_TOLD)
    before, after = _values(old), _values(new)
    return {name: (before.get(name), after.get(name)) for name in names if before.get(name) != after.get(name)}


def _values(document: Struct | None) -> dict[str, Any]:
    return dict(zip(document.__struct_encode_fields__, astuple(document), strict=True)) if document else {}


def _stored(op: Operation, noun: str, name: str) -> Struct | None:
    document: Struct | None = getattr(config.lock(op.tx), _plural(noun)).get(name)
    return document


def _plural(noun: str) -> str:
    return "identities" if noun == "identity" else f"{noun}s"
