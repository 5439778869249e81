"""What can go wrong with the database, whichever driver said so."""

from typing import Literal

from meerkatctl.core.errors import Refusal, Unavailable

# Whether waiting will help. passing: the server says so. unknown: it may. lasting: someone must act first.
Outlook = Literal["passing", "unknown", "lasting"]


class StoreError(Refusal):
    def __init__(self, message: str, reason: str, advice: str, outlook: Outlook = "lasting") -> None:
        super().__init__(message)
        self.reason, self.advice, self.outlook = reason, advice, outlook


class DatabaseAway(StoreError, Unavailable):
    def __init__(self, reason: str, advice: str = "try again shortly", outlook: Outlook = "passing") -> None:
        super().__init__(f"the database is away ({reason}); try again shortly", reason, advice, outlook)


class DatabaseDamaged(StoreError, Unavailable):
    def __init__(self, reason: str) -> None:
        advice = "stop the daemon and restore a backup"
        super().__init__(f"the database is damaged ({reason}); {advice}", reason, advice)


class StatementFault(StoreError):
    """The database is there, and refuses what was asked of it."""

    status = 500

    def __init__(self, reason: str, advice: str = "check for changes to its tables or their privileges") -> None:
        super().__init__(f"the database refused a statement ({reason}); {advice}", reason, advice)


class RowRefused(StatementFault):
    """The database refuses one row, so the others of its statement can be written without it."""


class FormatMovedOn(StoreError, Unavailable):
    def __init__(self) -> None:
        reason, advice = "a newer meerkatctl has taken over the database", "replace this node with that version"
        super().__init__(f"{reason}; {advice}", reason, advice)


class Abandoned(Exception):
    """Ends a read whose client has left."""
