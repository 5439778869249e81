"""One connection, and the transactions that run on it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from meerkat_daemon.db.dialects.base import Dialect, Purpose, Result, Statement
from meerkat_daemon.db.errors import DatabaseAway, FormatMovedOn, StatementFault
from meerkat_daemon.db.migrations.runner import FENCE
from meerkat_daemon.db.pipeline import Pipeline
from meerkat_daemon.db.transaction import COMMIT, Memory, Transaction

T = TypeVar("T")
Work = Callable[[Transaction], T]


class Connection:
    """One connection, used by one thread at a time, and opened again after it fails."""

    def __init__(self, dialect: Dialect, purpose: Purpose, memory: Memory) -> None:
        self._dialect, self._purpose, self._memory = dialect, purpose, memory
        self._database = dialect.database()
        self._has_begun = False

    def transaction(self) -> Transaction:
        return Transaction(self._database, self._dialect, self._memory, Pipeline(self._execute))

    def run(self, work: Work[T], tx: Transaction | None = None, *, in_any_format: bool = False) -> T:
        tx = tx or self.transaction()
        self._has_begun = False
        try:
            if self._database.is_closed():
                self._connect()
            tx.send(self._dialect.begin(self._purpose))
            if not in_any_format:
                tx.send(f"SELECT 1 FROM {FENCE}")
            try:
                with tx.streams:
                    result = work(tx)
            except BaseException:
                self._roll_back()
                raise
            tx.commit()
        except self._dialect.errors as error:
            self.close()
            fault = self._dialect.translate(error)
            raise FormatMovedOn() if isinstance(fault, StatementFault) and FENCE in fault.reason else fault from error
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

    def _connect(self) -> None:
        self._database.connect()
        self._dialect.prepare(self._database, self._purpose)

    def _execute(self, statements: Sequence[Statement]) -> list[Result]:
        if self._has_begun:
            return self._dialect.execute(self._database, statements)
        self._has_begun = True
        if statements[-1] is COMMIT:  # never retry a commit: a broken connection hides whether it took effect
            return self._begin_with(statements[:-1]) + self._execute([COMMIT])
        return self._begin_with(statements)

    def _begin_with(self, statements: Sequence[Statement]) -> list[Result]:
        try:
            return self._dialect.execute(self._database, statements)
        except self._dialect.errors:
            if not self._dialect.is_broken(self._database):
                raise
        self.close()  # it broke while idle, and the server may be back by now
        self._connect()
        return self._dialect.execute(self._database, statements)

    def _roll_back(self) -> None:
        try:
            if self._has_begun and not self._database.is_closed():
                self._database.execute_sql("ROLLBACK")
        except self._dialect.errors:
            self.close()
