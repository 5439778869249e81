"""The kept output of runs. It has a table of its own, so that a list of runs never reads it."""

from meerkat_daemon.db.tables import History, OutputRow, Outputs
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkatctl.core.schedules.state import EndedRun


def add(tx: Transaction, key: int, row: EndedRun, content: str) -> None:
    """For a row that is yet to be saved."""
    row.has_output = True
    tx.insert([OutputRow(key, row.ordinal, row.ended_at, content)])


def add_to_stored(tx: Transaction, key: int, row: EndedRun, content: str) -> None:
    add(tx, key, row, content)
    tx.run(History.update(data=as_json(row)).where(History.schedule_key == key, History.ordinal == row.ordinal))


def read(tx: Transaction, key: int, ordinal: int) -> str | None:
    query = Outputs.select(Outputs.content).where(Outputs.schedule_key == key, Outputs.ordinal == ordinal)
    content: str | None = tx.value(query)
    return content
