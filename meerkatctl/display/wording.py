"""Schedules in words, for the command line and the dashboard."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.mutes import Mute
from meerkatctl.core.batches import ReplayBatch
from meerkatctl.core.routing import credentials
from meerkatctl.core.routing.holds import Hold
from meerkatctl.core.schedules.identifiers import ordinal_of
from meerkatctl.core.schedules.view import ScheduleView, spec_of
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import counted, listed, quoted, shorten
from meerkatctl.core.wire import NodeView, Occurrence, RunView, Status
from meerkatctl.display import recurrence

_CAUSES = {"retry": "retry", "asked": "deferral", "manual": "run now", "replay": "replay"}


def cause(name: str) -> str:
    return _CAUSES.get(name, name)


def counts(status: Status) -> dict[str, int]:
    """Counts schedules by state. A finished one whose last run failed counts as failing, as it does in lists."""
    finished_badly = max(status.failing - status.counts["failing"], 0)
    moved = {
        "failing": status.counts["failing"] + finished_badly,
        "finished": status.counts["finished"] - finished_badly,
    }
    return status.counts | moved


def node(view: NodeView) -> str:
    return "stalled" if view.trouble else "firing" if view.firing else "standby"


def pauses(views: Iterable[ScheduleView]) -> list[str]:
    """Describes each distinct pause among these schedules, with how many it holds, the commonest first."""
    held = Counter(pause(view) for view in views if view.paused)
    return [f"{count:,} {what}" for what, count in held.most_common()]


def lifting_question(views: Iterable[ScheduleView]) -> str | None:
    """What to ask before these are resumed together, if their pauses differ in who made them, or why."""
    distinct = pauses(views)
    return f"These pauses differ ({'; '.join(distinct[:5])}). Lift them all?" if len(distinct) > 1 else None


def duration(iso: str) -> str:
    return durations.spell(durations.parse_iso(iso))


def rule(view: ScheduleView) -> str:
    if view.at:
        return f"once at {view.at}"
    words = f"every {duration(view.every)}" if view.every else recurrence.in_words(spec_of(view))
    return f"{words}, cumulative" if view.cumulative else words


def relative(moment: int, now: int) -> str:
    """`in 5m` or `2h ago`, from epoch seconds."""
    if moment == now:
        return "now"
    distance = span(abs(moment - now))
    return f"in {distance}" if moment > now else f"{distance} ago"


def activity(view: ScheduleView, now: int | None = None) -> str:
    """What the open run is doing and, given `now`, for how long."""
    progress = "" if view.progress is None else f" {view.progress:g}%"
    attempt = f", attempt {view.attempts}" if (view.attempts or 1) > 1 else ""
    since = f", {age(view.run_started_at, view.run_moved_at, now)}" if now and view.run_started_at else ""
    return f"{view.run_state}{progress}{attempt}{since}" + (f": {view.run_detail}" if view.run_detail else "")


def span(seconds: int) -> str:
    return durations.roughly(seconds * durations.SECOND) if seconds else "0s"


def age(started_at: int, moved_at: int | None, now: int, show: Callable[[int], str] = span) -> str:
    """How long a run has been open, and since its progress moved. All are in seconds."""
    moved = f", moved {show(max(now - moved_at, 0))} ago" if moved_at else ""
    return f"open {show(max(now - started_at, 0))}{moved}"


def run_detail(row: RunView) -> str:
    """A row's detail. An open run's begins with its progress, and when that last moved."""
    if row.state != "open":
        return row.detail
    if row.moved_at is None:
        return "no progress reported"
    progress = "" if row.progress is None else f"{row.progress:g}%, "
    moved = span(max(row.started_at + row.duration_ms // 1000 - row.moved_at, 0))
    return f"{progress}moved {moved} ago" + (f": {row.detail}" if row.detail else "")


def slowness(view: ScheduleView) -> str:
    return f"{view.slowness:,}x slower than usual" if view.slowness else ""


def pause(view: ScheduleView) -> str:
    return f"paused by {view.paused_by}" + (f": {view.pause_note}" if view.pause_note else "")


def hold(held: Hold, now: int, show: Callable[[int], str]) -> str:
    """Says who holds a route, when and why. `now` is in epoch seconds, and so is what `show` is given."""
    since = f"held by {held.by}" if held.start < now + 1 else f"to be held by {held.by} from {show(int(held.start))}"
    return since + (f" until {show(int(held.until))}" if held.until else "") + (f": {held.note}" if held.note else "")


def mute(it: Mute, show: Callable[[int], str]) -> str:
    """Says what is muted, by whom, until when and why."""
    note = f": {it.note}" if it.note else ""
    return f"{scope_of_mute(it.alert, it.route)}, by {it.by} until {show(it.until)}{note}"


def scope_of_mute(alert: str | None, route: str | None) -> str:
    return (f"alert {alert}" if alert else "every alert") + (f" on {route}" if route else "")


def incident_state(incident: Incident) -> str:
    """In one word. For one that is resolved it is the reason, since only `recovered` is good news."""
    if incident.state == "firing" and incident.acknowledged_by:
        return "acknowledged"
    return incident.reason or incident.state


def acknowledgement(incident: Incident) -> str:
    """A clause to follow an incident's id. It is empty unless someone has acknowledged it."""
    return f", acknowledged by {incident.acknowledged_by}" if incident.acknowledged_by else ""


def progress(batch: ReplayBatch) -> str:
    counts = {"done": batch.done, "failed": batch.failed, "waiting": batch.waiting, "cancelled": batch.cancelled}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "nothing to send"


def changes(fields: Mapping[str, tuple[Any, Any]], indent: str = "    ") -> list[str]:
    """A line for each field, with its old and its new value."""
    lines = []
    for name, (old, new) in credentials.hidden_changes(fields).items():
        note = " (a hidden value changes)" if old == new and credentials.HIDDEN in value(new) else ""
        lines.append(f"{indent}{name}: {value(old)} -> {value(new)}{note}")
    return lines


def call(view: ScheduleView) -> str:
    return f"{view.method} {credentials.hidden_field(view.path)} on {view.destination}"


def value(of_a_field: object) -> str:
    return "(none)" if of_a_field is None else shorten(msgspec.json.encode(of_a_field).decode(), 2000)


def origin(row: RunView) -> str:
    """Says why a run was made: `first`, a resend, or a cause such as `retry of #4`, which names an earlier row."""
    if row.cause is None:
        return "first" if row.attempt == 1 else f"resend, attempt {row.attempt}"
    return cause(row.cause) + (f" of #{ordinal_of(row.of_run)}" if row.of_run else "")


def occurrence(turn: Occurrence) -> str:
    """Labels a coming turn that is not an ordinary one, as `calling`, `retry` or `estimated`."""
    if turn.phase != "planned":
        return turn.phase
    return cause(turn.cause) if turn.cause else "estimated" if turn.estimated else ""


def naming(views: Sequence[ScheduleView]) -> str:
    names = [quoted(view.name) for view in views[:5]]
    if len(views) == 1:
        return names[0]
    more = [f"{len(views) - 5:,} more"] if len(views) > 5 else []
    return f"{counted(len(views), 'schedule')}: {listed(names + more, 'and')}"
