"""Statements wait until one's result is needed, and then travel to the database together, in one round trip."""

from collections.abc import Callable, Sequence

from meerkat_daemon.db.dialects.base import Result, Statement, Values

Execute = Callable[[Sequence[Statement]], list[Result]]


class Reply:
    """A statement's result. Reading it sends all the statements that are waiting, and raises any one's error."""

    def __init__(self, pipeline: "Pipeline") -> None:
        self._pipeline = pipeline
        self.result: Result | None = None

    @property
    def rows(self) -> list[Values]:
        return self._awaited().rows

    @property
    def changed(self) -> int:
        return self._awaited().changed

    def _awaited(self) -> Result:
        if self.result is None:
            self._pipeline.flush()
        assert self.result
        return self.result


class Pipeline:
    def __init__(self, execute: Execute) -> None:
        self._execute = execute
        self.unsent: list[Statement] = []
        self._replies: list[Reply] = []

    def send(self, statement: Statement) -> Reply:
        self.unsent.append(statement)
        self._replies.append(reply := Reply(self))
        return reply

    def flush(self) -> None:
        statements, replies = self.unsent, self._replies
        self.discard()
        if statements:
            for reply, result in zip(replies, self._execute(statements), strict=True):
                reply.result = result

    def discard(self) -> None:
        self.unsent, self._replies = [], []
