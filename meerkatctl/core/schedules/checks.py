"""Turns a draft into a spec, refusing fields that contradict each other. Each field's own check is declared with it."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from msgspec.structs import replace

from meerkatctl.core.errors import Invalid, Problems, Refusal, about, in_field
from meerkatctl.core.routing.calls import MAX_TIMEOUT
from meerkatctl.core.schedules.fields import MAX_ROLES, Draft, OnMissingTarget, Overlap, Spec, shared_values
from meerkatctl.core.schedules.view import ScheduleView, body_was_hidden
from meerkatctl.core.timing import icalendar, rules
from meerkatctl.core.timing.calendars import calendar
from meerkatctl.core.timing.retries import check_retry
from meerkatctl.core.values import decoding, durations, moments, zones
from meerkatctl.core.values.text import check_choice, listed, quoted

READ_ONLY_FIELDS = decoding.field_names(ScheduleView) - decoding.field_names(Draft)
_TIMINGS = ("every", "cron", "rrule", "at")


class CheckedDraft(NamedTuple):
    spec: Spec
    paused: bool | None
    delay: int | None = None  # what `in` said, for which the spec has an `at`

    def counted_from(self, moment: int) -> "CheckedDraft":
        if self.delay is None:
            return self
        return self._replace(spec=replace(self.spec, at=moments.rfc3339(moment + self.delay)))


def read_schedule(fields: decoding.Fields, min_every: int = 1, now: int = 0) -> CheckedDraft:
    """Checks all that can be known without the daemon's routes and organisations."""
    if "body" not in fields and bytes(fields.get("bodyHidden", b"")) == b"true":
        raise body_was_hidden()
    draft = decoding.read_fields(fields, Draft, ignored=READ_ONLY_FIELDS)
    if draft.role and draft.role not in draft.roles:
        draft.roles = [*draft.roles, draft.role]
    delay = durations.parse_iso(draft.in_) if draft.in_ else None
    if delay is not None:
        if other := next((name for name in _TIMINGS if getattr(draft, name)), None):
            raise Invalid(f"{other} and in are given together; keep one", "in")
        draft.at = moments.rfc3339(now + delay)
    start_at = moments.parse_optional(draft.start_at)
    if draft.rrule:
        with about("rrule"):
            draft.rrule, draft.timezone, start_at = icalendar.settle(draft.rrule, draft.timezone, start_at)
    elif not draft.at:
        draft.timezone = (draft.timezone or "UTC") if draft.cron else None
    spec = Spec(**shared_values(draft), start_at=start_at, end_at=moments.parse_optional(draft.end_at))
    if problems := list(_contradictions(spec, min_every)):
        raise Problems(problems)
    return CheckedDraft(spec, draft.paused, delay)


def check_stored(spec: Spec) -> Spec:
    """Raises if a value that the rules will read is not one that this version could have written."""
    durations.parse_iso(spec.timeout)
    if spec.at:
        moments.parse(spec.at)
    elif spec.has_calendar:
        zones.zone(spec.timezone or "")
        calendar(spec)
        if spec.jitter:
            durations.parse_iso(spec.jitter)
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
    if spec.max_run_time:
        durations.parse_iso(spec.max_run_time)
    if spec.retry:
        check_retry(spec.retry)
    return spec


def _contradictions(spec: Spec, min_every: int) -> Iterator[Refusal]:
    if spec.route_id and spec.target:
        yield in_field("target", "it is given together with routeId; keep one")
    if not spec.route_id and not spec.target:
        yield in_field("routeId", "it is required, unless there is a target")
    if spec.method == "GET" and spec.target:
        yield in_field("method", "GET is only for a route that has allowGet; use POST")
    if spec.target and spec.expect_body:
        yield in_field("expectBody", "only a route's answer has a body; have the worker fail the run instead")
    if spec.target and durations.parse_iso(spec.timeout) > MAX_TIMEOUT:
        yield in_field("timeout", "only a route can allow more than PT2M; for longer work, have the worker report")
    if spec.method == "GET" and spec.body:
        yield in_field("body", "a GET has none; put its values in the path's query, or use POST")
    if len(spec.roles) > MAX_ROLES:
        yield in_field("roles", f"with role it has {len(spec.roles)} names; at most {MAX_ROLES} are allowed")
    given = [name for name in _TIMINGS if getattr(spec, name)]
    if not given:
        yield Invalid("nothing says when to call; give one of every, cron, rrule, at or in", "every")
        return
    if len(given) > 1:
        yield Invalid(f"{listed(given, 'and')} are given together; keep one", given[-1])
        return
    if spec.every and durations.parse_iso(spec.every) < min_every:
        least = durations.spell(min_every)
        yield in_field("every", f"{quoted(spec.every)} is too often; use at least {least} (the setting min_every)")
    if spec.at and spec.timezone:
        yield in_field("timezone", "at carries its own offset; leave timezone out")
    for field, bound in (("startAt", spec.start_at), ("endAt", spec.end_at)):
        if spec.at and bound is not None:
            yield in_field(field, "it bounds a repeating schedule; leave it out beside at")
    if spec.start_at is not None and spec.end_at is not None and spec.end_at < spec.start_at:
        yield in_field("endAt", "it is before startAt; give a later moment")
    if spec.cumulative and spec.at:
        yield in_field("cumulative", "it is for a repeating schedule; leave it out beside at")
    elif spec.cumulative and spec.overlap == "allow":
        yield in_field("cumulative", "its turns go one at a time; leave overlap at skip")
    yield from _of_a_calendar(spec, given[0]) if spec.has_calendar else _without_a_calendar(spec, given[0])


def _without_a_calendar(spec: Spec, timing: str) -> Iterator[Refusal]:
    for field, value in ({"jitter": spec.jitter} | _days_left_out(spec)).items():
        if value:
            spellings = "cron" if field == "everyWeeks" else "cron and rrule"
            yield in_field(field, f"it is for {spellings} only; leave it out beside {timing}")
    if spec.overlap == "allow":
        yield in_field("overlap", f"allow is for cron and rrule only; use skip beside {timing}")


def _of_a_calendar(spec: Spec, timing: str) -> Iterator[Refusal]:
    left_out = [field for field, value in _days_left_out(spec).items() if value]
    if spec.rrule and spec.every_weeks:
        yield in_field("everyWeeks", f"it is for cron only; write FREQ=WEEKLY;INTERVAL={spec.every_weeks}")
    elif spec.rrule and spec.start_at is None:
        yield in_field("startAt", "an rrule counts from it; give it (--start-at), even in the past, or a DTSTART line")
    elif spec.every_weeks and spec.start_at is None:
        yield in_field("everyWeeks", "it counts from the week of startAt (--start-at); give that, even in the past")
    elif (spec.rrule or left_out) and _never_fires(spec):
        yield in_field(timing, _why_it_never_fires(spec, left_out))


def _days_left_out(spec: Spec) -> dict[str, object]:
    return {"holidays": spec.holidays, "skipDates": spec.skip_dates, "everyWeeks": spec.every_weeks}


def _never_fires(spec: Spec) -> bool:
    if spec.end_at is None and spec.cron:
        return not calendar(spec).has_days_to_come()
    first = calendar(spec).after((spec.start_at or 1) - 1)
    return first is None or first > (moments.LATEST if spec.end_at is None else spec.end_at)


def _why_it_never_fires(spec: Spec, left_out: list[str]) -> str:
    if spec.holidays and rules.local_start(spec).year > (last_year := calendar(spec).pattern.off.years[-1]):
        return f"it never fires, as no holidays of {spec.holidays} are known after {last_year}; use skipDates instead"
    if left_out:
        return f"with its {listed(left_out, 'and')} it never fires; allow it some day, or end it with endAt instead"
    return "it never fires between its start and its end; see that some day and time match all of its parts"
