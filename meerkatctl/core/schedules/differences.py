"""What an edit would change. Two spellings of one value are no difference."""

from collections.abc import Callable, Container, Iterator
from typing import Any

from msgspec import UNSET

from meerkatctl.core.schedules.fields import Draft, Spec, as_draft
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.values import durations, moments
from meerkatctl.core.values.declarations import Field, Kind, declared_fields

_MEANINGS: dict[Kind, Callable[[Any], object]] = {
    Kind.DURATION: lambda text: durations.parse_iso(text) or None,
    Kind.MOMENT: moments.parse,
    Kind.NAMES: set,
    Kind.HEADERS: lambda headers: {name.lower(): value for name, value in headers.items()},
}


def differences(schedule: Schedule, spec: Spec, paused: bool | None) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each field that differs. A `paused` of None keeps the stored pause."""
    found = {field.spelt: (old, new) for field, old, new in _differing(schedule.spec, spec)}
    if paused is not None and paused != bool(schedule.status.pause):
        found["paused"] = (not paused, paused)
    return found


def changes_timing(changed: Container[str]) -> bool:
    return any(field.declared.is_timing and field.spelt in changed for field in declared_fields(Draft))


def _differing(old: Spec, new: Spec) -> Iterator[tuple[Field, Any, Any]]:
    if old == new:
        return
    drafts = as_draft(old), as_draft(new)
    for field in declared_fields(Draft):
        before, after = (_value(draft, field) for draft in drafts)
        if before != after and _meaning(field, before) != _meaning(field, after):
            yield field, before, after


def _value(draft: Draft, field: Field) -> Any:
    value = getattr(draft, field.name)
    return None if value is UNSET else value


def _meaning(field: Field, value: Any) -> object:
    meaning = field.declared.meaning or _MEANINGS.get(field.declared.kind)
    return meaning(value) if meaning and value is not None else value
