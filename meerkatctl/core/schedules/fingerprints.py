"""The digest of a schedule's written fields, which is its ETag and what an Idempotency-Key remembers.

Clients and the database hold these digests across upgrades, so nothing here may change what a spec gives. A new
field needs no line: it counts only where it is set.
"""

import re
from hashlib import blake2b
from operator import attrgetter

import msgspec
from msgspec import UNSET, Raw

from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.values import regex
from meerkatctl.core.values.structs import given

_BY_POSITION = (
    *("name", "description", "route_id", "target", "path", "method", "roles", "tenant_id", "headers", "body"),
    *("content_type", "metadata", "every", "cron", "at", "timezone", "start_at", "end_at", "jitter", "catch_up"),
    *("timeout", "overlap", "on_missing_target"),
)
_read_positions = attrgetter(*_BY_POSITION)
_BY_NAME = {field.encode_name for field in msgspec.structs.fields(Spec) if field.name not in _BY_POSITION}
_BUSINESS_CRON = regex.lazy(r"[#?]|\dW|\bLW?\b|(SUN|MON|TUE|WED|THU|FRI|SAT)L", re.IGNORECASE)


def etag(schedule: Schedule) -> str:
    """The tag of its written fields, of which `paused` is one."""
    return f'"{fingerprint(schedule.spec, schedule.status.pause is not None)}"'


def fingerprint(spec: Spec, paused: bool) -> str:
    named = {name: value for name, value in given(spec).items() if name in _BY_NAME}
    if spec.cron and _BUSINESS_CRON.search(spec.cron):
        named["L, W, # or ? in cron"] = spec.cron
    if spec.method == "GET":
        named["GET"] = "GET"
    values = [Raw() if each is UNSET else each for each in _read_positions(spec)]
    parts = [values, paused, named] if named else [values, paused]
    return blake2b(msgspec.json.encode(parts, order="deterministic"), digest_size=12).hexdigest()
