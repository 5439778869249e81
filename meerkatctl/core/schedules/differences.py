"""What an edit would change."""

from collections.abc import Container
from typing import Any

from meerkatctl.core.schedules.fields import Draft, Spec, as_draft
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.values.comparing import differing
from meerkatctl.core.values.declarations import declared_fields


def differences(schedule: Schedule, spec: Spec, paused: bool | None) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each field that differs. A `paused` of None keeps the stored pause."""
    found = {} if schedule.spec == spec else differing(as_draft(schedule.spec), as_draft(spec))
    if paused is not None and paused != bool(schedule.status.pause):
        found["paused"] = (not paused, paused)
    return found


def timing_among(changed: Container[str]) -> list[str]:
    return [field.spelt for field in declared_fields(Draft) if field.declared.is_timing and field.spelt in changed]
