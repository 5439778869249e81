"""Refusals. The rules raise them, the API answers with them, and the client raises them again."""

from collections.abc import Iterator
from contextlib import contextmanager


class Refusal(Exception):
    """One sentence that says what is wrong and what would work, as `message`. `status` is the HTTP status."""

    status = 422

    def __init__(self, message: str, field: str | None = None, *, entry: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = field
        self.entry = entry  # in an apply, the place of the schedule at fault, from 0


class Malformed(Refusal):
    """The request is not JSON."""

    status = 400


class Unauthenticated(Refusal):
    """The token is missing, unknown, revoked or expired."""

    status = 401


class Forbidden(Refusal):
    """The token is for the other plane, or this is beyond its perimeter or its bounds."""

    status = 403


class NotFound(Refusal):
    """There is no such thing, or it is out of the token's reach."""

    status = 404


class Conflict(Refusal):
    """The request does not fit the present state."""

    status = 409


class RunClosed(Refusal):
    """A report came for a run that has ended. The job should stop."""

    status = 410

    def __init__(self, message: str, stop: str) -> None:
        super().__init__(message)
        self.stop = stop


class Stale(Refusal):
    """Someone else has written the schedule since it was read."""

    status = 412


class TooLarge(Refusal):
    """The request is over a limit of size."""

    status = 413


class Invalid(Refusal):
    """A value breaks a rule. `field` names it."""

    status = 422


class Unavailable(Refusal):
    """The daemon cannot use its database, or is stopping. Try again."""

    status = 503


class ServerError(Refusal):
    """The request may have been sound, and the daemon failed."""

    status = 500


class Unreachable(Exception):
    """No daemon answered, so nothing was refused."""


class Problems(Invalid):
    """Several refusals found in one pass. Its field is the first one's, and a 403 among them decides its status."""

    def __init__(self, problems: list[Refusal]) -> None:
        super().__init__("; ".join(problem.message for problem in problems), problems[0].field)
        self.status = min(problem.status for problem in problems)
        self.problems = problems


class ForbiddenProblems(Problems, Forbidden):
    """Several refusals, of which at least one is of the token's bounds."""


def problems_of(refusal: Refusal) -> list[Refusal]:
    return refusal.problems if isinstance(refusal, Problems) else [refusal]


@contextmanager
def about(field: str) -> Iterator[None]:
    """Puts the field's name on a refusal raised by a rule that does not know it."""
    try:
        yield
    except Invalid as refusal:
        raise in_field(field, refusal.message) from None


def in_field(field: str, message: str) -> Invalid:
    return Invalid(f"{field}: {message}", field)
