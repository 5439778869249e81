"""Why a schedule is not firing, or is failing, in plain sentences."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from meerkatctl.core import lifecycle
from meerkatctl.core.alerting.alerts import Alert, is_matched
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.explaining import cautions
from meerkatctl.core.routing import admission, credentials, door, holds
from meerkatctl.core.routing.admission import FRESH, Load, RouteState
from meerkatctl.core.routing.secrets import SealedSecret
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.state import OpenRun, Schedule
from meerkatctl.core.schedules.versions import Version, last_of_fields, last_of_the_pause
from meerkatctl.core.targets.destinations import holder_of, identity_of
from meerkatctl.core.targets.placement import Place
from meerkatctl.core.timing.retries import RARE_WORK_GOES_ON
from meerkatctl.core.values.durations import HOUR, SECOND, parse_iso, roughly, spell
from meerkatctl.core.values.moments import LATEST, to_datetime
from meerkatctl.core.values.text import counted, listed, quoted, shorten
from meerkatctl.core.wire import NodeView, Reason, Why

_NEXT_TRIES = {
    None: "Its next turn is due",
    "retry": "It is waiting for a retry, due",
    "asked": "The service asked for a deferral, due",
    "manual": "A run was requested",
    "replay": "A replay was requested",
}


class Surroundings(NamedTuple):
    """What bears on a schedule from outside it, as the answering node sees that."""

    configuration: Configuration
    load: Load
    nodes: Sequence[NodeView]
    place: Place | None  # for a target
    policy: Policy  # with its route's
    route_state: RouteState
    replays_waiting: int  # in batches
    unsettled: Mapping[str, int]  # how many of its turns are undone, and how many unknown
    versions: Sequence[Version]  # those that are stored, newest first
    incidents: Sequence[Incident] = ()  # the open ones that it is in. These two are for those who may read alerts
    alerts: Sequence[Alert] = ()


def explain(schedule: Schedule, around: Surroundings, now: int) -> Why:
    reasons = [
        *_pause(schedule, around.versions),
        *_open_runs(schedule, around.policy, now),
        *_next_try(schedule, around, now),
        *_days_off(schedule.spec),
        *_expected_body(schedule.spec, around.configuration),
        *_window(schedule),
        *_hold(schedule, around, now),
        *_silence(schedule),
        *_results(schedule),
        *_unreported(schedule, around.configuration),
        *_slowness(schedule),
        *_retrying(schedule, around.policy),
        *_replays(around.replays_waiting),
        *_unsettled(schedule, around.unsettled),
        *_alerts(schedule.spec, around, now),
        *_last_change(around.versions),
        *_owner(schedule),
        *_secrets(schedule.spec, around.configuration),
        *_whereabouts(around.place),
        *_warnings(schedule, around, now),
    ]
    sentences = [sentence(reason, now) for reason in reasons]
    warnings = [text for text, reason in zip(sentences, reasons, strict=True) if reason.is_warning]
    return Why(reasons=sentences, warnings=warnings, details=reasons)


def batch_waits(
    schedules: Iterable[Schedule], rate: str | None, table: Configuration, states: Mapping[str, RouteState], now: int
) -> list[Reason]:
    """What holds up a batch whose next turns are of these schedules. Each cause is told of the first that has it."""
    found: dict[str, Reason] = {}
    for schedule in schedules:
        route_id, name = schedule.spec.route_id, quoted(schedule.spec.name)
        hold = admission.hold_of(route_id, table, states.get(route_id, FRESH), now)
        replay = next((turn for turn in schedule.status.waiting if turn.batch), None)
        if schedule.fault:
            reason = _reason("setAside", f"{name} is set aside; see meerkatctl schedule recheck.")
        elif pause := schedule.status.pause:
            reason = _reason("paused", f"{name} is paused by {pause.by}, until ", pause.until or "it is resumed", ".")
        elif hold and holds.is_in_force(hold, now):
            reason = _reason("held", f"Route {route_id} is held by {hold.by}.")
        elif replay and replay.leaves_at > now:
            what = "was deferred by its service" if replay.cause == "asked" else "waits for a retry"
            reason = _reason(replay.cause or "", f"{name} {what}, until ", replay.leaves_at, ".")
        elif any(run.phase == "accepted" for run in schedule.runs):
            reason = _reason("accepted", f"The service is still working on a run of {name}.")
        elif schedule.spec.target and not schedule.runs:
            reason = _reason("target", f"{name} waits for its target to be attached and have room.")
        else:
            continue
        found.setdefault(reason.kind, reason)
    return [*found.values(), *([_reason("rate", f"It goes no faster than {rate}.")] if rate else [])]


def sentence(reason: Reason, now: int, show: Callable[[int], str] | None = None) -> str:
    """Each moment is given by `show`, from epoch seconds, or else in UTC; and then as a distance from `now`."""

    def moment(seconds: int) -> str:
        shown = show(seconds) if show else f"{to_datetime(seconds * SECOND):%Y-%m-%d %H:%M:%S} UTC"
        ahead = seconds - now // SECOND
        distance = roughly(max(abs(ahead), 1) * SECOND)
        return f"{shown} (in {distance})" if ahead > 0 else f"{shown} ({distance} ago)"

    return "".join(part if isinstance(part, str) else moment(part) for part in reason.parts)


def obstacles(
    spec: Spec, configuration: Configuration, when: int | None = None, session: str | None = None
) -> Iterator[str]:
    """What in the configuration will spoil the schedule's calls."""
    if spec.target is None:
        refusal = door.refusal(spec, door.carried_by(spec, configuration), configuration, when)
    else:
        identity = holder_of(session) if session else identity_of(spec.to)
        refusal = door.refusal_of_target(spec, configuration.role_rule(identity), configuration, when)
    if refusal:
        yield f"The front door will refuse its next call: {refusal.detail}."
    route = configuration.routes.get(spec.route_id)
    if route and (reason := door.excessive_timeout(spec.timeout, route)):
        yield f"Its calls are cut short: {reason}."
    in_credentials = " ".join(credentials.literals(spec, route, shortest=1))
    braced = door.secret_names(spec, configuration, only_braced=True)
    for name in door.secret_names(spec, configuration):
        reason = door.why_unfilled(name, spec, configuration)
        if not reason or f"${name}" in in_credentials or (refusal and reason in refusal.detail):
            continue
        result = "its calls are refused" if name in braced else f"${name} goes out as written"
        yield f"T{reason[1:]}, so {result}; see meerkatctl secret set."


def _pause(schedule: Schedule, versions: Sequence[Version]) -> Iterator[Reason]:
    if pause := schedule.status.pause:
        note = f" ({pause.note})" if pause.note else ""
        yield _reason("paused", f"It is paused by {pause.by}{note}, until ", pause.until or "someone resumes it", ".")
        if made := last_of_the_pause(versions):
            yield _reason("pausedAt", "That pause was made at ", made.at * SECOND, ".")


def _last_change(versions: Sequence[Version]) -> Iterator[Reason]:
    if change := last_of_fields(versions):
        fields = f": {', '.join(change.changes)}. See meerkatctl schedule history."
        yield _reason("changed", f"It was last changed by {change.actor} at ", change.at * SECOND, fields)


def _owner(schedule: Schedule) -> Iterator[Reason]:
    if schedule.owner:
        yield _reason("owner", f"It belongs to {schedule.owner}.")


def _open_runs(schedule: Schedule, policy: Policy, now: int) -> Iterator[Reason]:
    for run in schedule.runs:
        yield _open_run(run, lifecycle.retry_policy(schedule, policy).attempts)
        if (stuck_at := lifecycle.stuck_at(schedule, run)) is not None:
            moved = (", and its progress last moved at ", run.moved_at) if run.moved_at else (", with no progress",)
            yield _reason("open", "That run has been open since ", run.started_at, *moved, ".")
            if stuck_at <= now:
                end = f"; to end it: meerkatctl schedule cancel {schedule.id}"
                yield _reason("stuck", "It has counted as stuck since ", stuck_at, end)
            else:
                yield _reason("stuckAt", "It counts as stuck unless its progress or detail changes by ", stuck_at, ".")
        if (overruns_at := lifecycle.overruns_at(schedule, run)) is not None:
            yield _reason("maxRunTime", "Its maxRunTime fails it at ", overruns_at, ", whatever it reports.")


def _open_run(run: OpenRun, allowed: int) -> Reason:
    attempt = f"attempt {run.turn.attempt}" + (f" of {allowed:,}" if run.turn.attempt <= allowed else "")
    if run.lease_until is not None:
        progress = "" if run.progress is None else f" and is at {run.progress:g}%"
        return _reason(
            "accepted", f"The service accepted a run{progress}; it is lost without a report by ", run.lease_until, "."
        )
    if run.unsent:
        return _reason(
            "unsent", f"Node {run.node} could not send {attempt}, so it is waiting to go again; no attempt is spent."
        )
    if run.session:
        return _reason("calling", f"The session {run.session} has not acknowledged {attempt}.")
    if run.awaits_resend:
        return _reason("resend", f"Node {run.node} stopped during {attempt}; the call is waiting to be resent.")
    return _reason(
        "calling", f"Node {run.node} has been waiting for the answer to {attempt} since ", run.started_at, "."
    )


def _next_try(schedule: Schedule, around: Surroundings, now: int) -> Iterator[Reason]:
    next_at, cause = lifecycle.next_try(schedule)
    pause = schedule.status.pause
    if next_at is None:
        if not schedule.runs:
            because = "its single date is used up" if schedule.spec.at else "no turn is left before its end"
            yield _reason("finished", f"It is finished: {because}.")
        return
    is_held = pause and next_at < (pause.until or LATEST)
    yield _reason("next", f"{_NEXT_TRIES[cause]} at ", next_at, ", but the pause holds it." if is_held else ".")
    if not pause and next_at <= now:
        yield from _delays(schedule.spec, around, now)


def _days_off(spec: Spec) -> Iterator[Reason]:
    if spec.holidays:
        yield _reason("holidays", f"It has no turn on a public holiday in {spec.holidays}.")
    if year := cautions.last_year_of_holidays(spec):
        yield _reason("holidaysEnd", f"No holidays of {spec.holidays} are known after {year}, so it ends there.")
    if spec.skip_dates:
        yield _reason("skipDates", f"It has no turn on {shorten(listed(spec.skip_dates), 200)}.")
    if spec.every_weeks and spec.start_at is not None:
        weeks = f"It has turns in one week of every {spec.every_weeks}, counted from "
        yield _reason("everyWeeks", weeks, spec.start_at, ".")


def _expected_body(spec: Spec, configuration: Configuration) -> Iterator[Reason]:
    route = configuration.routes.get(spec.route_id)
    if route and (expression := spec.expect_body or route.expect_body):
        yield _reason("expectBody", f"A success counts only if its body has {quoted(expression)}.")


def _window(schedule: Schedule) -> Iterator[Reason]:
    if schedule.spec.cumulative:
        yield _reason("cumulative", "Its next success covers everything since ", lifecycle.next_since(schedule), ".")


def _hold(schedule: Schedule, around: Surroundings, now: int) -> Iterator[Reason]:
    route_id, breaker, asked = schedule.spec.route_id, around.route_state.breaker, around.route_state.asked
    hold = admission.hold_of(route_id, around.configuration, around.route_state, now)
    if hold is None or (schedule.state == "finished" and not around.replays_waiting):
        return
    if asked.is_in_force(now):
        because = f"Route {route_id} was asked to wait, with Retry-After ({asked.detail}), so its turns wait until "
        yield _reason("retryAfter", because, asked.until, ".")
    if hold == asked.hold(now):
        return
    if hold == breaker.hold():
        since = f"Route {route_id} has held itself since "
        probe = f", because its service is away ({hold.note}). Its turns wait, and one goes as a probe at "
        yield _reason("breaker", since, holds.starts_at(hold), probe, max(breaker.probe_at(now), asked.until), ".")
        return
    by = f"by {hold.by}" + (f" ({hold.note})" if hold.note else "")
    end = holds.ends_at(hold) if hold.until else "someone releases it"
    if holds.is_in_force(hold, now):
        yield _reason("held", f"Route {route_id} is held {by}, so its turns wait until ", end, ".")
    else:
        yield _reason(
            "holdBooked", f"Route {route_id} will be held {by} from ", holds.starts_at(hold), " until ", end, "."
        )


def _delays(spec: Spec, around: Surroundings, now: int) -> Iterator[Reason]:
    route = around.configuration.routes.get(spec.route_id)
    found = admission.admit(spec.destination, around.configuration, around.load, now, around.route_state).obstacles
    if route and route.rate:
        yield _reason("rate", f"Route {route.id} allows {route.rate}, so its turns leave one after another.")
    if route and "destination is full" in found:
        limit = f"all {route.max_concurrent} calls that its maxConcurrent allows"
        yield _reason("routeFull", f"Route {route.id} is full: {limit} are in flight.")
    if "node is full" in found:
        yield _reason("nodeFull", "This node is full: all the calls that max_concurrent allows are in flight.")
    if not any(node.firing for node in around.nodes):
        yield _reason("noNode", "No node is firing at the moment; see meerkatctl status.")


def _silence(schedule: Schedule) -> Iterator[Reason]:
    if (moment := lifecycle.silent_at(schedule)) is None:
        return
    within = spell(parse_iso(schedule.spec.expect_within or ""))
    if schedule.status.is_silent:
        yield _reason("silent", "It has been silent since ", moment, f": a success is expected every {within}.")
    else:
        yield _reason("expected", "It counts as silent unless a run succeeds by ", moment, ".")


def _slowness(schedule: Schedule) -> Iterator[Reason]:
    if times := schedule.status.slowness:
        yield _reason("slow", f"Its last success took {times:,} times as long as its runs usually do.")


def _results(schedule: Schedule) -> Iterator[Reason]:
    status = schedule.status
    if status.failing_since is not None:
        yield _reason("failing", "It has been failing since ", status.failing_since, f"; last: {status.last_detail}")
    elif status.last_at is not None:
        yield _reason(
            "last", f"Its last run ended as {status.last_state} at ", status.last_at, f": {status.last_detail}"
        )


def _unreported(schedule: Schedule, configuration: Configuration) -> Iterator[Reason]:
    status, route = schedule.status, configuration.routes.get(schedule.spec.route_id)
    if route and route.on202 == "report" and (status.failing_since or LATEST) <= (status.unreported_at or 0):
        lost = "A run was answered 202, and was lost without one report. If its service never reports"
        yield _reason("unreported", f"{lost}, set on202 to done: meerkatctl route update {route.id} --on202 done")


def _retrying(schedule: Schedule, policy: Policy) -> Iterator[Reason]:
    status, spec = schedule.status, schedule.spec
    retry = lifecycle.retry_policy(schedule, policy)
    for turn in status.waiting:
        if turn.cause != "retry" or not (first := turn.first_tried_at):
            continue
        if retry.keeps_rare_work and turn.attempt - turn.spare > retry.attempts:
            goes_on = "No next turn comes soon, so this one is tried while its service is away, until "
            yield _reason("rare", goes_on, first + RARE_WORK_GOES_ON, ".")
        elif spec.retry or policy.retry:
            attempt = f"That is attempt {turn.attempt} of the {retry.attempts:,} that its retry policy allows"
            yield _reason("policy", attempt, *((", until ", first + retry.within) if retry.within else ()), ".")
    if spec.retry or policy.retry or status.waiting or schedule.runs:
        return
    if status.outage_at is not None and status.next_at is not None:
        hours = retry.outage_memory // HOUR
        yield _reason(
            "outage",
            f"Its last turn ended in an outage, so a turn within {hours} hours of it gets one call and no retry.",
        )
    if status.last_state == "failed" and status.outage_at is not None:
        what = f"route update {spec.route_id}" if spec.route_id else f"schedule update {schedule.id}"
        yield _reason("noPolicy", f"It has no retry policy. To keep trying: meerkatctl {what} --retry-within 24h")


def _replays(waiting: int) -> Iterator[Reason]:
    if waiting:
        turns = counted(waiting, "past turn")
        yield _reason("batch", f"A batch will send {turns} again, one at a time, whenever nothing else is owed.")


def _unsettled(schedule: Schedule, counts: Mapping[str, int]) -> Iterator[Reason]:
    for outcome, count in counts.items():
        turns = f"It has {counted(count, f'{outcome} turn')}"
        yield _reason(outcome, f"{turns}; see meerkatctl replay {schedule.id} --{outcome}, or meerkatctl dismiss.")


def _alerts(spec: Spec, around: Surroundings, now: int) -> Iterator[Reason]:
    for it in around.incidents:
        acknowledged = f", which {it.acknowledged_by} has acknowledged" if it.acknowledged_by else ""
        yield _reason("incident", f"The alert {it.alert} has it as {it.kind} in the incident {it.id}{acknowledged}.")
    for alert in around.alerts:
        until = around.configuration.muted_until(alert.name, spec.destination, now)
        if until and is_matched(alert.match, spec.metadata, spec.destination, spec.tenant_id):
            yield _reason("muted", f"The alert {alert.name} is muted for it until ", until, ".")


def _secrets(spec: Spec, configuration: Configuration) -> Iterator[Reason]:
    for name in door.secret_names(spec, configuration):
        if secret := configuration.secret_released(name, spec):
            yield _reason("secret", f"The reference ${{{name}}} takes the secret that belongs to {_whose(secret)}.")
    for name, use in configuration.withheld_by_route.get(spec.route_id, {}).items():
        if secret := configuration.secret_released(name, spec, to_send=False):
            yield _reason("secret", f"Route {spec.route_id} {use} the secret {name} that belongs to {_whose(secret)}.")


def _whose(secret: SealedSecret) -> str:
    return f"the organisation {secret.tenant_id}" if secret.tenant_id else "no organisation"


def _whereabouts(place: Place | None) -> Iterator[Reason]:
    if place and place.session:
        yield _reason("target", f"The session {place.session} is attached, and takes its next run.")
    elif place and place.node:
        yield _reason("target", "A live node has its target.")
    elif place and place.waits_until:
        yield _reason("target", "Its target is detached or busy, so its turns wait.")


def _warnings(schedule: Schedule, around: Surroundings, now: int) -> Iterator[Reason]:
    place = around.place
    if schedule.fault:
        yield _warning(
            "setAside", f"It is set aside ({schedule.fault}), so nothing of it leaves; see meerkatctl schedule recheck."
        )
    for node in around.nodes:
        if node.trouble:
            yield _warning("nodeStalled", f"Node {node.name} makes no calls, because {node.trouble}.")
    if place and place.missing:
        yield _warning("targetMissing", f"Its target is missing: {place.missing}.")
    when = max(now, lifecycle.next_try(schedule)[0] or now)
    for text in obstacles(schedule.spec, around.configuration, when, place.session if place else None):
        yield _warning("configuration", text)


def _reason(kind: str, *parts: str | int) -> Reason:
    """A number among the parts is a moment in milliseconds."""
    return Reason(kind=kind, parts=[part if isinstance(part, str) else part // SECOND for part in parts])


def _warning(kind: str, text: str) -> Reason:
    return Reason(kind=kind, parts=[text], is_warning=True)
