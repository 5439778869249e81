"""What an edit would change. Two spellings of one value are no difference."""

from decimal import Decimal
from typing import Any

import msgspec

from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.timing import rules
from meerkatctl.core.values.durations import parse_iso
from meerkatctl.core.values.moments import exact_seconds

_read_body = msgspec.json.Decoder(float_hook=Decimal).decode


def differences(schedule: Schedule, spec: Spec, paused: bool | None) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each field that differs. A `paused` of None keeps the stored pause."""
    found = {}
    if spec != schedule.spec:
        old, new = _written(schedule.spec), _written(spec)
        old_meaning, new_meaning = old | _meaning(schedule.spec), new | _meaning(spec)
        found = {name: (old[name], new[name]) for name in old if old_meaning[name] != new_meaning[name]}
    if paused is not None and paused != bool(schedule.status.pause):
        found["paused"] = (not paused, paused)
    return found


def _written(spec: Spec) -> dict[str, Any]:
    fields = dict(zip(spec.__struct_encode_fields__, msgspec.structs.astuple(spec), strict=True))
    return fields | {
        "body": spec.body or None,
        "startAt": exact_seconds(spec.start_at),
        "endAt": exact_seconds(spec.end_at),
    }


def _meaning(spec: Spec) -> dict[str, Any]:
    return rules.meaning(spec) | {
        "roles": set(spec.roles),
        "timeout": parse_iso(spec.timeout),
        "headers": {name.lower(): value for name, value in spec.headers.items()},
        "body": spec.body and body_meaning(bytes(spec.body)),
    }


def body_meaning(body: bytes) -> object:
    """Key order and digits reach the service, so they count. How a character is escaped does not."""
    try:
        return repr(_read_body(body))
    except (msgspec.DecodeError, ArithmeticError):
        return body
