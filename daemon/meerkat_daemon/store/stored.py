"""A schedule that came from the database."""

from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import Schedule


class Stored(Schedule, kw_only=True, gc=False):
    """A schedule, with what saving it needs to know of the rows that it came from."""

    key: int
    stored_spec: Spec | None
    stored_state: str
    stored_runs: int
    written_at: int
