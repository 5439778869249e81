"""Why a schedule is not firing, or is failing, in plain sentences."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from meerkatctl.core import lifecycle
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.lifecycle import MAX_ATTEMPTS
from meerkatctl.core.routing import door
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.state import OpenRun, Schedule
from meerkatctl.core.targets.kinds import holder_of
from meerkatctl.core.targets.placement import Place
from meerkatctl.core.values.durations import SECOND, roughly
from meerkatctl.core.values.moments import LATEST, to_datetime
from meerkatctl.core.wire import NodeView, Why


class Load(NamedTuple):
    """What the answering node knows of the capacity to make calls."""

    route_is_full: bool = False
    node_is_full: bool = False
    nodes: Sequence[NodeView] = ()
    place: Place | None = None  # for a target


def explain(schedule: Schedule, configuration: Configuration, load: Load, now: int) -> Why:
    warnings = [*_troubles(schedule, load), *_warnings(schedule, configuration, load.place, now)]
    reasons = [
        *_standing(schedule, configuration, load, now),
        *_results(schedule, now),
        *_whereabouts(load.place),
        *warnings,
    ]
    return Why(reasons=reasons, warnings=warnings)


def _standing(schedule: Schedule, configuration: Configuration, load: Load, now: int) -> Iterator[str]:
    spec, pause = schedule.spec, schedule.status.pause
    if pause:
        note = f" ({pause.note})" if pause.note else ""
        until = f"until {_when(pause.until, now)}" if pause.until else "until someone resumes it"
        yield f"It is paused by {pause.by}{note}, {until}."
    for run in schedule.runs:
        yield _open_run(run, now)
    next_at, cause = lifecycle.next_try(schedule)
    if next_at is None:
        if not schedule.runs:
            yield "It is finished: " + ("its single date is used up." if spec.at else "no turn is left before its end.")
        return
    what = {
        None: "Its next turn is due",
        "retry": "It is waiting for a retry, due",
        "asked": "The service asked for a deferral, due",
        "manual": "A run was requested",
        "replay": "A replay was requested",
    }[cause]
    is_held = pause and next_at < (pause.until or LATEST)
    yield f"{what} at {_when(next_at, now)}{', but the pause holds it' if is_held else ''}."
    if pause or next_at > now:
        return
    if load.route_is_full and (route := configuration.routes.get(spec.route_id)):
        yield f"Route {route.id} is full: all {route.max_concurrent} calls that its maxConcurrent allows are in flight."
    if load.node_is_full:
        yield "This node is full: all the calls that max_concurrent allows are in flight."
    if not any(node.firing for node in load.nodes):
        yield "No node is firing at the moment; see meerkatctl status."


def _open_run(run: OpenRun, now: int) -> str:
    attempt = f"attempt {run.turn.attempt} of {MAX_ATTEMPTS}"
    if run.lease_until is not None:
        progress = "" if run.progress is None else f" and is at {run.progress:g}%"
        return f"The service accepted a run{progress}; it is lost without a report by {_when(run.lease_until, now)}."
    if run.unsent:
        return f"Node {run.node} could not send {attempt}, so it is waiting to go again; no attempt is spent."
    if run.session:
        return f"The session {run.session} has not acknowledged {attempt}."
    if run.awaits_resend:
        return f"Node {run.node} stopped during {attempt}; the call is waiting to be resent."
    return f"Node {run.node} has been waiting for the answer to {attempt} since {_when(run.started_at, now)}."


def _results(schedule: Schedule, now: int) -> Iterator[str]:
    status = schedule.status
    if status.failing_since is not None:
        yield f"It has been failing since {_when(status.failing_since, now)}; last: {status.last_detail}"
    elif status.last_at is not None:
        yield f"Its last run ended as {status.last_state} at {_when(status.last_at, now)}: {status.last_detail}"
    if status.outage_at is not None and not status.waiting and status.next_at is not None:
        yield "Its last turn ended in an outage, so a turn within 12 hours of it gets one call and no retry."


def _whereabouts(place: Place | None) -> Iterator[str]:
    if place and place.session:
        yield f"The session {place.session} is attached, and takes its next run."
    elif place and place.node:
        yield "A live node has its target."
    elif place and place.waits_until:
        yield "Its target is detached or busy, so its turns wait."


def _troubles(schedule: Schedule, load: Load) -> Iterator[str]:
    if schedule.fault:
        yield f"It is set aside ({schedule.fault}), so nothing of it leaves; see meerkatctl schedule recheck."
    for node in load.nodes:
        if node.trouble:
            yield f"Node {node.name} makes no calls, because {node.trouble}."


def _warnings(schedule: Schedule, configuration: Configuration, place: Place | None, now: int) -> Iterator[str]:
    if place and place.missing:
        yield f"Its target is missing: {place.missing}."
    when = max(now, lifecycle.next_try(schedule)[0] or now)
    yield from obstacles(schedule.spec, configuration, when, place.session if place else None)


def obstacles(
    spec: Spec, configuration: Configuration, when: int | None = None, session: str | None = None
) -> Iterator[str]:
    """What in the configuration will spoil the schedule's calls."""
    if spec.target is None:
        refusal = door.refusal(spec, configuration, when)
    else:
        identity = holder_of(session) if session else spec.target.named_identity
        refusal = door.refusal_of_target(spec, door.identity_rule(identity, configuration), configuration, when)
    if refusal:
        yield f"The front door will refuse its next call: {refusal.detail}."
    for name in door.secret_names(spec, configuration):
        if configuration.secret_named(name, spec) is None:
            yield f"The secret {name} is missing, so its reference goes out as written; see meerkatctl secret set."
        elif configuration.secret_released(name, spec) is None:
            yield f"The secret {name} is not released to route {spec.route_id}, so its reference goes out as written."


def _when(moment: int, now: int) -> str:
    distance = roughly(max(abs(moment - now), SECOND))
    return f"{to_datetime(moment):%Y-%m-%d %H:%M:%S} UTC ({f'in {distance}' if moment > now else f'{distance} ago'})"
