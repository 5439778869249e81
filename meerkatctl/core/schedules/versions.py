"""A schedule's versions. Only what each changed is stored: earlier fields are found by undoing the later changes."""

from collections.abc import Sequence
from typing import Any

from meerkatctl.core.errors import NotFound
from meerkatctl.core.schedules.fields import as_draft
from meerkatctl.core.schedules.state import Action, Schedule
from meerkatctl.core.values import decoding
from meerkatctl.core.values.structs import Open, Wire, given

KEPT = 50
OF_THE_PAUSE = ("paused", "pauseNote", "pausedUntil")


class Version(Wire, kw_only=True):
    """One change to a schedule. `changes` holds the old and the new value of each field that it changed."""

    version: int
    at: int
    actor: str
    action: Open[Action]
    changes: dict[str, tuple[Any, Any]]

    @property
    def is_of_fields(self) -> bool:
        """Whether it changed more than the pause."""
        return any(name not in OF_THE_PAUSE for name in self.changes)


def with_the_first(schedule: Schedule, stored: Sequence[Version]) -> list[Version]:
    """Newest first. Version 1 is never stored, so that a create costs nothing more."""
    if len(stored) >= KEPT:
        return list(stored)
    changes = {name: (None, value) for name, value in _rolled_back(schedule, stored).items() if value != decoding.NULL}
    first = Version(
        version=1, at=schedule.created_at // 1000, actor=schedule.created_by, action="create", changes=changes
    )
    return [*stored, first]


def fields_at(schedule: Schedule, stored: Sequence[Version], number: int) -> decoding.Fields:
    """The written fields as that version left them, without the pause."""
    kept = [each.version for each in with_the_first(schedule, stored)]
    if number not in kept:
        raise NotFound(f"version: this schedule has the versions {kept[-1]} to {kept[0]}; give one of those", "version")
    return _rolled_back(schedule, [each for each in stored if each.version > number])


def last_of_fields(versions: Sequence[Version]) -> Version | None:
    return next((each for each in versions if each.is_of_fields and each.action != "create"), None)


def last_of_the_pause(versions: Sequence[Version]) -> Version | None:
    return next((each for each in versions if each.action == "pause" or "paused" in each.changes), None)


def _rolled_back(schedule: Schedule, later: Sequence[Version]) -> decoding.Fields:
    fields = decoding.as_fields(given(as_draft(schedule.spec)))
    for version in later:
        fields |= {name: old for name, (old, _) in version.changes.items() if name not in OF_THE_PAUSE}
    return fields
