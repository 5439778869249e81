"""What a transaction changed, as this node and the others hear of it."""

from msgspec import Struct

from meerkatctl.core.schedules.state import EndedRun, Schedule


class ScheduleRef(Struct, array_like=True, gc=False):
    """A schedule, with what decides which tokens may hear of it."""

    id: str
    destination: str
    tenant_id: str | None
    roles: tuple[str, ...]


class Changes(Struct, omit_defaults=True):
    changed: list[ScheduleRef] = []
    deleted: list[ScheduleRef] = []
    ended: list[tuple[Schedule, EndedRun]] = []  # for this node alone
    abandoned: list[str] = []  # runs whose calls should stop
    taken: list[str] = []  # runs that a session has acknowledged or answered
    stopped: list[tuple[str, str | None]] = []  # a session, and its run that has ended or None for itself
    sessions: bool = False
    config: bool = False
    nodes: bool = False
    unknown: bool = False  # anything may have changed

    def __bool__(self) -> bool:
        return bool(self.changed or self.deleted or self.sessions or self.config or self.nodes or self.unknown)
