"""A schedule that came from the database."""

from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.owners import Owner
from meerkatctl.core.schedules.state import Schedule


class Stored(Schedule, kw_only=True, gc=False):
    """A schedule, with what saving it needs to know of the rows that it came from. The defaults are a new one's."""

    key: int = 0
    stored_spec: Spec | None = None
    stored_owner: Owner | None = None
    stored_state: str | None = None  # None while it has no row in `status`, as in the trash
    stored_runs: int = 0
    written_at: int = 0
    stamp: int = 0
    body_size: int = 0  # of a body that is stored apart. The spec has that only if it was asked for
