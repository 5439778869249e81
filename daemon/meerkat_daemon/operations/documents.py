"""Finding a piece of configuration, and writing one with its audit entry."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from msgspec import Struct

from meerkat_daemon.db import audit, config
from meerkat_daemon.operations.operation import Operation, reads
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.errors import Conflict, NotFound
from meerkatctl.core.routing import credentials
from meerkatctl.core.values import structs
from meerkatctl.core.values.text import counted, listed, quoted, suggestion

T = TypeVar("T")

_NEVER_AUDITED = ("sealed", "updatedAt")  # fields of a secret


def find(noun: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise NotFound(f"there is no {noun} {quoted(name)}; {suggestion(name, known, f'list the {_plural(noun)}')}")
    return known[name]


def put(op: Operation, noun: str, name: str, document: Struct, detail: str = "") -> None:
    old = _stored(op, noun, name)
    config.put(op.tx, _plural(noun), name, document)
    op.audit(f"{noun}.put", (name, detail), changes=changes(old, document))


def delete(op: Operation, noun: str, name: str) -> None:
    old = _stored(op, noun, name)
    is_hidden = op.visible is not op.configuration and name not in getattr(op.visible, _plural(noun))
    if is_hidden or not config.remove(op.tx, _plural(noun), name):
        raise NotFound(f"there is no {noun} {quoted(name)}; list the {_plural(noun)} to see what exists")
    op.audit(f"{noun}.delete", (name, ""), changes=changes(old, None))


def check_unused(noun: str, name: str, users: int) -> None:
    if users:
        used = f"{noun} {name} is used by {counted(users, 'schedule')}"
        raise Conflict(f"{used}; move or delete them first, or add force=true (--force)")


def check_no_alert_uses(op: Operation, noun: str, name: str, channel: Callable[[Alert], str | None]) -> None:
    if users := [alert.name for alert in config.lock(op.tx).alerts.values() if channel(alert) == name]:
        named = listed([each for each in users if each in op.visible.alerts] or ["of someone else"], "and")
        raise Conflict(f"{noun} {name} is the channel of the alert {named}; change or remove that first")


def changes(old: Struct | None, new: Struct | None) -> audit.Changes:
    """The fields that differ, each with its old and its new value, and no credential."""
    given = [structs.given(each) for each in (old, new) if each]
    names = dict.fromkeys(name for each in given for name in each if name not in _NEVER_AUDITED)
    before = structs.with_defaults(old) if old else {}
    after = structs.with_defaults(new) if new else {}
    differing = {name: (before.get(name), after.get(name)) for name in names if before.get(name) != after.get(name)}
    return credentials.hidden_changes(differing)


def _stored(op: Operation, noun: str, name: str) -> Struct | None:
    document: Struct | None = getattr(config.lock(op.tx), _plural(noun)).get(name)
    return document


def _plural(noun: str) -> str:
    return "identities" if noun == "identity" else f"{noun}s"


@reads
def current(op: Operation) -> Configuration:
    """The configuration, as far as the token reaches it."""
    return op.visible
