"""What the engine needs of anything that takes runs."""

from typing import Protocol

from msgspec import Struct

from meerkatctl.core.configuration import Configuration
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing.table import Carried
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.targets.destinations import Destination
from meerkatctl.core.targets.placement import Place


class Call(Struct, frozen=True, gc=False):
    """One attempt, with the spec and the configuration as they were when it was claimed."""

    schedule_key: int
    schedule_id: str
    turn_id: str
    run_id: str
    attempt: int
    due_at: int
    spec: Spec
    configuration: Configuration
    carried: Carried
    session: str | None = None
    missing: str | None = None  # why its target could not be found
    leave_by: int | None = None  # only for a call that was claimed ahead
    body_size: int = 0  # only for a large body
    since: int | None = None  # only under `cumulative`


class Delivery(Protocol):
    def is_connected(self, session_id: str) -> bool: ...

    def session_for(self, to: Destination, place: Place) -> str | None:
        """The session that a run claimed now will be handed to."""

    async def deliver(self, call: Call) -> Outcome | None:
        """Makes the call, and returns how it ended. None means that the run is to be resent."""
