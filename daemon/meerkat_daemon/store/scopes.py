"""The schedules that an apply's scope files, whoever may reach them."""

from typing import Any

from peewee import ModelSelect, Node, fn

from meerkat_daemon.store.dialects.base import Values
from meerkat_daemon.store.selection import with_metadata
from meerkat_daemon.store.tables import Schedule
from meerkat_daemon.store.transaction import Transaction


def lock(tx: Transaction) -> None:
    """Makes applies take turns, since a schedule that does not exist yet has no row to lock."""
    tx.advisory_lock("apply")


def keys(tx: Transaction, scope: dict[str, str]) -> list[int]:
    return sorted(key for (key,) in tx.stream(_select(scope, Schedule.key)))


def version(tx: Transaction, scope: dict[str, str]) -> Values:
    """Changes with any creation, edit or deletion in the scope: keys are never reused, and `updated_at` only grows."""
    edits = fn.SUM(Schedule.updated_at - Schedule.created_at)
    return tx.rows(_select(scope, fn.COUNT(Schedule.key), fn.SUM(Schedule.key), edits))[0]


def _select(scope: dict[str, str], *columns: Node) -> "ModelSelect[Any]":
    return with_metadata(Schedule.select(*columns), scope.items())
