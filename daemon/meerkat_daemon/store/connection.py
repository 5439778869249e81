"""One connection, and the transactions that run on it."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from meerkat_daemon.store import tally
from meerkat_daemon.store.dialects.base import Dialect, Purpose
from meerkat_daemon.store.errors import DatabaseAway
from meerkat_daemon.store.transaction import Memory, Transaction

T = TypeVar("T")
Work = Callable[[Transaction], T]


class Connection:
    """One connection, used by one thread at a time, and opened again after it fails."""

    def __init__(self, dialect: Dialect, purpose: Purpose, memory: Memory) -> None:
        self._dialect, self._purpose, self._memory = dialect, purpose, memory
        self._database = dialect.database(purpose)

    def transaction(self) -> Transaction:
        return Transaction(self._database, self._dialect, self._memory)

    def run(self, work: Work[T], tx: Transaction | None = None) -> T:
        tx = tx or self.transaction()
        try:
            self._begin()
            try:
                result = work(tx)
                tally.write(tx)
                if tx.events:
                    self._dialect.notify(self._database, tx.events)
            except BaseException:
                self._roll_back()
                raise
            self._database.execute_sql("COMMIT")
        except self._dialect.errors as error:
            self.close()
            raise self._dialect.translate(error) from error
        except OSError as error:  # such as no file descriptor left for a zone's file
            raise DatabaseAway(str(error)) from error
        return result

    def check_path(self) -> None:
        try:
            self._dialect.check_path()
        except self._dialect.errors as error:
            raise self._dialect.translate(error) from error

    def close(self) -> None:
        with suppress(*self._dialect.errors):
            self._database.close()

    def _begin(self) -> None:
        begin = self._dialect.begin(self._purpose)
        if not self._database.is_closed():
            try:
                self._database.execute_sql(begin)
                return
            except self._dialect.errors:
                self.close()  # it broke while idle, and the server may be back by now
        self._database.connect()
        self._dialect.prepare(self._database, self._purpose)
        self._database.execute_sql(begin)

    def _roll_back(self) -> None:
        try:
            self._database.execute_sql("ROLLBACK")
        except self._dialect.errors:
            self.close()
