"""Counts of schedules by state, kept up as they change so that `status` never counts rows."""

from collections import Counter

from peewee import fn

from meerkat_daemon.store.tables import Tally
from meerkat_daemon.store.transaction import Transaction


def counts(tx: Transaction) -> Counter[str]:
    sums = tx.rows(Tally.select(Tally.state, fn.SUM(Tally.change)).group_by(Tally.state))
    return Counter({state: int(total) for state, total in sums})


def fold(tx: Transaction) -> None:
    """Replaces the rows with their sums."""
    if tx.value(Tally.select(fn.COUNT(Tally.state))) > 100:
        for state, change in tx.rows(Tally.delete().returning(Tally.state, Tally.change)):
            tx.tally[state] += change
