"""Checks what a writer sends, and turns it into a spec."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Raw

from meerkatctl.core.errors import Invalid, Problems, Refusal
from meerkatctl.core.routing.headers import check_headers
from meerkatctl.core.routing.paths import check_path
from meerkatctl.core.schedules.fields import DEFAULT_TIMEOUT, NO_BODY, Draft, Spec
from meerkatctl.core.targets.kinds import Target
from meerkatctl.core.timing import cron
from meerkatctl.core.values import decoding, durations, moments, zones
from meerkatctl.core.values.text import (
    check_choice,
    check_count,
    check_id,
    check_length,
    check_line,
    check_word,
    listed,
    quoted,
)
from meerkatctl.core.wire import ScheduleView

T = TypeVar("T")

METHODS = ("POST", "PUT", "PATCH", "DELETE")
MAX_BODY = 256 * 1024
MAX_TIMEOUT = 2 * durations.MINUTE
READ_ONLY_FIELDS = decoding.field_names(ScheduleView) - decoding.field_names(Draft)
_MAX_ROLES = 20


class CheckedDraft(NamedTuple):
    spec: Spec
    paused: bool | None


def read_schedule(fields: decoding.Fields, min_every: int = 1) -> CheckedDraft:
    """Checks all that can be known without the daemon's routes and organisations."""
    draft = decoding.read_fields(fields, Draft, _CHECKS, ignored=READ_ONLY_FIELDS)
    values = msgspec.structs.asdict(draft)
    role, paused = values.pop("role"), values.pop("paused")
    values["roles"] = tuple(dict.fromkeys([*draft.roles, role] if role else draft.roles))
    values["body"] = draft.body or NO_BODY
    if not draft.at:
        values["timezone"] = (draft.timezone or "UTC") if draft.cron else None
    spec = Spec(**values)
    if problems := list(_contradictions(spec, min_every)):
        raise Problems(problems)
    return CheckedDraft(spec, paused)


def check_stored(spec: Spec) -> Spec:
    """Raises if a value that the rules will parse is not one that could have been written."""
    durations.parse_iso(spec.timeout)
    if spec.at:
        moments.parse(spec.at)
    elif spec.cron:
        cron.parse(spec.cron)
        zones.zone(spec.timezone or "")
        durations.parse_iso(spec.jitter or "PT0S")
    else:
        durations.parse_iso(spec.every or "")
    if spec.target:
        spec.target.checked()
    return spec


def check_method(text: str) -> str:
    if text.upper() in ("GET", "HEAD"):
        raise Invalid(f"{text.upper()} only reads, and a scheduled call is an action; use {listed(METHODS)}")
    return check_choice(text.upper(), METHODS)


def check_role(name: str) -> str:
    return check_word(name, "a role name")


def check_roles(names: list[str], limit: int = _MAX_ROLES) -> list[str]:
    check_count(len(names), limit)
    return [check_role(name) for name in dict.fromkeys(names)]


def check_metadata_key(key: str) -> str:
    return check_word(key, "a metadata key", 40)


def check_metadata(metadata: dict[str, str]) -> dict[str, str]:
    check_count(len(metadata), 20)
    for key, value in metadata.items():
        check_metadata_key(key)
        try:
            check_line(value, 200)
        except Invalid as refusal:
            raise Invalid(f"the value of {quoted(key)}: {refusal.message}") from None
    return metadata


def check_timeout(text: str) -> str:
    if not 0 < durations.parse_iso(text) <= MAX_TIMEOUT:
        raise Invalid(f"{quoted(text)} is not between 1 ms and PT2M; for longer work, answer 202 and report")
    return text


def _check_name(name: str) -> str:
    check_line(name.strip(), 200, least=1)
    return check_line(name, 200)


def _check_body(body: Raw) -> Raw:
    compact = msgspec.json.format(body, indent=-1)
    size = len(msgspec.json.decode(compact, type=str).encode() if compact.startswith(b'"') else compact)
    if size > MAX_BODY:
        raise Invalid(f"it has {size:,} bytes, over the limit of 256 KiB; send a reference to the data instead")
    return Raw(compact)


def _check_catch_up(seconds: int) -> int:
    if not 0 <= seconds * durations.SECOND <= durations.MAX_DURATION:
        raise Invalid("give seconds from 0 (any lateness is fine) up to ten years")
    return seconds


def _optional(check: Callable[[str], T]) -> Callable[[str], T | None]:
    """An empty string counts as absent."""
    return lambda value: None if value == "" else check(value)


def _text_read_by(parse: Callable[[str], object]) -> Callable[[str], str | None]:
    def check(text: str) -> str:
        parse(text)
        return text

    return _optional(check)


_CHECKS: decoding.Checks = {
    "name": _check_name,
    "description": _optional(lambda text: check_length(text, 1000)),
    "routeId": lambda text: text and check_id(text),
    "target": Target.checked,
    "path": lambda text: check_path(text or "/"),
    "method": check_method,
    "roles": check_roles,
    "role": _optional(check_role),
    "tenantId": _optional(lambda text: check_word(text, "an organisation's id")),
    "headers": check_headers,
    "body": _check_body,
    "contentType": _optional(lambda text: check_line(text, 200)),
    "metadata": check_metadata,
    "every": _text_read_by(durations.parse_iso),
    "cron": _text_read_by(cron.parse),
    "at": _text_read_by(moments.parse),
    "timezone": _text_read_by(zones.zone),
    "startAt": _optional(moments.parse),
    "endAt": _optional(moments.parse),
    "jitter": _text_read_by(durations.parse_iso),
    "catchUp": _check_catch_up,
    "timeout": lambda text: check_timeout(text or DEFAULT_TIMEOUT),
    "overlap": lambda text: check_choice("allow" if text == "run" else text, ("skip", "allow")),
    "onMissingTarget": lambda text: check_choice(text, ("fail", "skip")),
}


def _contradictions(spec: Spec, min_every: int) -> Iterator[Refusal]:
    def problem(field: str, message: str) -> Invalid:
        return Invalid(f"{field}: {message}", field)

    if spec.route_id and spec.target:
        yield problem("target", "it is given together with routeId; keep one")
    if not spec.route_id and not spec.target:
        yield problem("routeId", "it is required, unless there is a target")
    if len(spec.roles) > _MAX_ROLES:
        yield problem("roles", f"with role it has {len(spec.roles)} names; at limit {_MAX_ROLES} are allowed")
    given = [name for name in ("every", "cron", "at") if getattr(spec, name)]
    if not given:
        yield Invalid("nothing says when to call; give one of every, cron or at", "every")
        return
    if len(given) > 1:
        yield Invalid(f"{listed(given, 'and')} are given together; keep one", given[-1])
        return
    if spec.every and durations.parse_iso(spec.every) < min_every:
        least = durations.spell(min_every)
        yield problem("every", f"{quoted(spec.every)} is too often; use at least {least} (the setting min_every)")
    if spec.at and spec.timezone:
        yield problem("timezone", "at carries its own offset; leave timezone out")
    for field, bound in (("startAt", spec.start_at), ("endAt", spec.end_at)):
        if spec.at and bound is not None:
            yield problem(field, "it bounds a repeating schedule; leave it out beside at")
    if spec.start_at is not None and spec.end_at is not None and spec.end_at < spec.start_at:
        yield problem("endAt", "it is before startAt; give a later moment")
    if spec.jitter and not spec.cron:
        yield problem("jitter", f"it is for cron only; leave it out beside {given[0]}")
    if spec.overlap == "allow" and not spec.cron:
        yield problem("overlap", f"allow is for cron only; use skip beside {given[0]}")
