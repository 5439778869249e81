"""What a schedule's row says. Every state has a sign of its own, so none relies on colour."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from meerkat_tui.state import DashboardState
from meerkatctl.client import ScheduleView
from meerkatctl.core.routing import credentials
from meerkatctl.core.values import moments
from meerkatctl.display import wording

STATE_SIGNS = {"failing": "✗", "running": "▶", "paused": "‖", "waiting": "○", "finished": "✓"}
RUN_SIGNS = {"done": "✓", "failed": "✗", "lost": "?", "dropped": "↓", "skipped": "-", "cancelled": "⊘"}
TONES = {
    **dict.fromkeys(("failing", "failed", "lost"), "bad"),
    **dict.fromkeys(("paused", "dropped", "skipped", "cancelled"), "held"),
    **dict.fromkeys(("waiting", "finished"), "quiet"),
    **dict.fromkeys(("running", "open"), "busy"),
    "done": "good",
}
_BAR = 10
_WORTH_AN_AGE = 60  # seconds. A younger run leaves the room to its detail


class Cell(NamedTuple):
    text: str
    tone: str = "plain"


def state_sign(view: ScheduleView) -> Cell:
    """The sign before a schedule's name. A state that only a later daemon knows is shown as waiting."""
    if (
        view.fault
        or view.alike
        or (view.silent and not view.paused)
        or (view.state == "finished" and view.failing_since)
    ):
        state = "failing"
    else:
        state = view.state if view.state in STATE_SIGNS else "waiting"
    return Cell(f"{STATE_SIGNS[state]} ", TONES[state])


def run_sign(state: str) -> Cell:
    return Cell(STATE_SIGNS["running"] if state == "open" else RUN_SIGNS.get(state, "·"), TONES.get(state, "plain"))


def answer(detail: str, width: int) -> str:
    """Drops a status's standard phrase on a narrow screen, to leave room for what the service said."""
    return re.sub(r"^(\d{3}) [A-Za-z ]+: ", r"\1 ", detail) if width < 120 else detail


def number(amount: int, at_least: bool) -> str:
    return f"{amount:,}+" if at_least else f"{amount:,}"


def count(amount: int, tone: str) -> Cell:
    return Cell(f"{amount:,}", tone if amount else "quiet")


def bar(percent: float) -> str:
    filled = int(percent * _BAR / 100)
    return "█" * filled + "░" * (_BAR - filled)


def diff(changes: Mapping[str, tuple[Any, Any]]) -> Iterator[Cell]:
    for name, (old, new) in credentials.hidden_changes(changes).items():
        if old is not None:
            yield Cell(f"- {name}: {wording.value(old)}", "removed")
        if new is not None:
            yield Cell(f"+ {name}: {wording.value(new)}", "good")


def rule(view: ScheduleView, state: DashboardState) -> Cell:
    return Cell(f"once, {state.when(moments.parse(view.at) // 1000)}" if view.at else wording.rule(view))


def next_turn(view: ScheduleView, state: DashboardState) -> Cell:
    if view.paused:
        return Cell("paused", "held")
    if view.run_state and not view.next_at:
        return Cell("this run only" if view.at else "after this run", "busy")
    if not view.next_at:
        return Cell("finished", "quiet")
    what = f"{wording.cause(view.next_cause)} " if view.next_cause and view.next_cause != "manual" else ""
    wait = view.next_at - state.now
    if wait < -5:
        return Cell(f"{state.span(-wait)} late", "bad")
    return Cell(f"{what}in {state.span(wait)}" if wait > 0 else f"{what}now")


def result(view: ScheduleView, state: DashboardState) -> list[Cell]:
    """The run in flight, or else who paused it and the last result in the service's own sentence."""
    cells = [Cell(f"set aside: {view.fault}", "bad")] if view.fault else []
    if view.silent:
        cells.append(Cell("silent", "bad"))
    if view.slowness:
        cells.append(Cell(wording.slowness(view), "held"))
    if view.paused:
        until = f", until {state.when(view.paused_until)}" if view.paused_until else ""
        cells.append(Cell(wording.pause(view) + until, "held"))
    if view.run_state:
        progress = "" if view.progress is None else f" {bar(view.progress)} {view.progress:g}%"
        cells.append(Cell(f"{view.run_state}, attempt {view.attempts}{progress}", "busy"))
        if view.run_started_at and state.now - view.run_started_at >= _WORTH_AN_AGE:
            cells.append(Cell(wording.age(view.run_started_at, view.run_moved_at, state.now, state.span), "busy"))
        return [*cells, Cell(view.run_detail)] if view.run_detail else cells
    if view.failing_since:
        cells.append(Cell(f"failing since {state.when(view.failing_since)}", "bad"))
        return [*cells, Cell(view.last_detail or "")]
    if view.last_at is None:
        return cells or [Cell("has not run yet", "quiet")]
    ended = Cell(f"{view.last_state} {state.when(view.last_at)}", "quiet" if view.last_state == "done" else "held")
    return [*cells, ended, Cell(view.last_detail or "", "quiet")]


def folded_result(view: ScheduleView, width: int) -> list[Cell]:
    """For a row that stands for all that fail alike."""
    result = Cell(answer(view.last_detail or "", width)) if view.failing_since else Cell("silent", "bad")
    return [result, Cell(f"such as {view.name}", "quiet")]


def preview(view: ScheduleView, state: DashboardState) -> list[list[Cell]]:
    """Lines that tell more than its row has room for."""
    roles = f"as {', '.join(view.roles)}" if view.roles else ""
    made = f"created {state.when(view.created_at)} by {view.created_by}"
    metadata = " ".join(f"{key}={value}" for key, value in view.metadata.items())
    lines = [
        [Cell(view.name, "strong"), Cell(view.id, "quiet"), Cell(made, "quiet")],
        [Cell(f"{wording.call(view)} {roles}".strip()), rule(view, state)],
        [Cell(metadata or "no metadata", "quiet")],
        result(view, state),
    ]
    return [[cell for cell in line if cell.text] for line in lines]
