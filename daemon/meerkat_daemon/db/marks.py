"""Moments and counts that the nodes share, each under a name."""

from meerkat_daemon.db.tables import MarkRow, Marks
from meerkat_daemon.db.transaction import Transaction


def get(tx: Transaction, name: str) -> int | None:
    value: int | None = tx.value(Marks.select(Marks.value).where(Marks.name == name))
    return value


def put(tx: Transaction, name: str, value: int) -> None:
    tx.insert([MarkRow(name, value)], "(name) DO UPDATE SET value = excluded.value")


def remove(tx: Transaction, name: str) -> None:
    tx.run(Marks.delete().where(Marks.name == name))
