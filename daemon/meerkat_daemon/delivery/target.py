"""What the engine needs of anything that takes runs."""

from typing import Protocol

from msgspec import Struct

from meerkatctl.core.configuration import Configuration
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.spec import Spec


class Call(Struct, frozen=True, gc=False):
    """One attempt, with the spec and the configuration as they were when it was claimed."""

    schedule_key: int
    schedule_id: str
    run_id: str
    attempt: int
    due_at: int
    spec: Spec
    configuration: Configuration
    secrets: dict[str, str]  # sealed, by label


class Target(Protocol):
    def capacity(self, destination: str, configuration: Configuration) -> int:
        """How many calls this node may have in flight to the destination."""

    async def deliver(self, call: Call) -> Outcome: ...
