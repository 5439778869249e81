"""Turns a draft into a spec, refusing fields that contradict each other. Each field's own check is declared with it."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from meerkatctl.core.errors import Invalid, Problems, Refusal
from meerkatctl.core.schedules.fields import MAX_ROLES, Draft, OnMissingTarget, Overlap, Spec, shared_values
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.timing import cron
from meerkatctl.core.timing.retries import check_retry
from meerkatctl.core.values import decoding, durations, moments, zones
from meerkatctl.core.values.text import (
    check_choice,
    listed,
    quoted,
)

READ_ONLY_FIELDS = decoding.field_names(ScheduleView) - decoding.field_names(Draft)


class CheckedDraft(NamedTuple):
    spec: Spec
    paused: bool | None


def read_schedule(fields: decoding.Fields, min_every: int = 1) -> CheckedDraft:
    """Checks all that can be known without the daemon's routes and organisations."""
    draft = decoding.read_fields(fields, Draft, ignored=READ_ONLY_FIELDS)
    if draft.role and draft.role not in draft.roles:
        draft.roles = [*draft.roles, draft.role]
    if not draft.at:
        draft.timezone = (draft.timezone or "UTC") if draft.cron else None
    spec = Spec(**shared_values(draft), start_at=_moment(draft.start_at), end_at=_moment(draft.end_at))
    if problems := list(_contradictions(spec, min_every)):
        raise Problems(problems)
    return CheckedDraft(spec, draft.paused)


def check_stored(spec: Spec) -> Spec:
    """Raises if a value that the rules will read is not one that this version could have written."""
    durations.parse_iso(spec.timeout)
    if spec.at:
        moments.parse(spec.at)
    elif spec.cron:
        cron.parse(spec.cron)
        zones.zone(spec.timezone or "")
        durations.parse_iso(spec.jitter or "PT0S")
    else:
        durations.parse_iso(spec.every or "")
    if spec.overlap != "skip":
        check_choice(spec.overlap, get_args(Overlap))
    if spec.on_missing_target != "fail":
        check_choice(spec.on_missing_target, get_args(OnMissingTarget))
    if spec.target:
        spec.target.checked()
    if spec.expect_within:
        durations.parse_iso(spec.expect_within)
    if spec.retry:
        check_retry(spec.retry)
    return spec


def _moment(written: str | float | None) -> int | None:
    return None if written is None else moments.parse(written)


def _contradictions(spec: Spec, min_every: int) -> Iterator[Refusal]:
    def problem(field: str, message: str) -> Invalid:
        return Invalid(f"{field}: {message}", field)

    if spec.route_id and spec.target:
        yield problem("target", "it is given together with routeId; keep one")
    if not spec.route_id and not spec.target:
        yield problem("routeId", "it is required, unless there is a target")
    if len(spec.roles) > MAX_ROLES:
        yield problem("roles", f"with role it has {len(spec.roles)} names; at most {MAX_ROLES} are allowed")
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
