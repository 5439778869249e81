"""How a delivery ended, on its way to being recorded."""

from msgspec import Struct

from meerkat_daemon.events import Claim
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.schedules.fields import Spec


class Ending(Struct, frozen=True, gc=False):
    """How a claim's delivery ended. Without an outcome, it is handed back."""

    claim: Claim
    outcome: Outcome | None
    at: int
    left_at: int = 0
    destination: str = ""
    is_counted: bool = False  # by its route's breaker, in a step that could not record it
    never_left: Spec | None = None  # for a call that was still queued: the spec that it was claimed with
