"""What the keys do to schedules, routes and batches: each asks what it must, acts, and says what came of it."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from meerkat_tui.listing import spell_filter
from meerkat_tui.screens.dialogs import Form
from meerkat_tui.screens.live import LiveScreen, ShowView
from meerkatctl.client import DismissRequest, Filters, Refusal, ReplayRequest, ScheduleView, Unreachable
from meerkatctl.core.retention import read_days
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import counted
from meerkatctl.display import wording

Views = Sequence[ScheduleView]

_ROUTES = 8  # that a question lists


class Due(NamedTuple):
    """When some turns were due: the first second and the last, and that in words."""

    since: int
    until: int
    text: str


async def act_on_each(
    screen: LiveScreen, chosen: Views, done: str, request: Callable[[str], object]
) -> list[ScheduleView]:
    """Makes a request for each schedule, and returns those that succeeded. Their names fill the `{}` in `done`."""
    succeeded, refusals = [], []
    for view in chosen:
        try:
            answer = await asyncio.to_thread(request, view.id)
        except (Refusal, Unreachable) as error:
            refusals.append(error)
            if isinstance(error, Unreachable):
                break
        else:
            succeeded.append(answer if isinstance(answer, ScheduleView) else view)
    if succeeded:
        screen.tell(done.format(wording.naming(succeeded)))
    if refusals:
        others = len(chosen) - len(succeeded) - 1
        rest = f" ({counted(others, 'other')} not done either)" if others else ""
        screen.tell(f"{refusals[0]}{rest}", is_error=True)
    return succeeded


async def ask_note_and_end(screen: LiveScreen, question: str, undone_by: str) -> tuple[str, float | None] | None:
    def read(note: str, length: str) -> tuple[str, float | None]:
        return note, screen.state.clock() + durations.parse(length) / 1000 if length else None

    fields = {"Note": "", f"For (such as 2h; empty is until {undone_by})": ""}
    return await screen.app.push_screen_wait(Form(question, fields, read))


async def resume(screen: LiveScreen, chosen: Views, skip_missed: bool) -> list[ScheduleView]:
    paused = [view for view in chosen if view.paused]
    if chosen and not paused:
        screen.tell(f"nothing to resume in {wording.naming(chosen)}")
    question = wording.lifting_question(paused)
    if question and not await screen.confirmed(question, "Resume"):
        return []
    return await act_on_each(screen, paused, "resumed {}", partial(screen.state.client.resume, skip_missed=skip_missed))


async def set_retention(screen: LiveScreen) -> None:
    client = screen.state.client
    if (kept := await screen.attempt(client.retention_days)) is not None:
        question = "Keep history and finished single dates for how long? Anything older is deleted."
        if days := await screen.app.push_screen_wait(Form(question, {"Days": str(kept)}, read_days)):
            await screen.attempt(lambda: client.set_retention_days(days))


async def hold(screen: LiveScreen, route: str) -> None:
    question = f"Hold route {route}. Its turns wait, and go out once it is released."
    if before := screen.state.booked_holds.get(route):
        question += f" This replaces its hold: {wording.hold(before, screen.state.now, screen.state.when)}."
    if answer := await ask_note_and_end(screen, question, "released"):
        note, until = answer
        if await screen.attempt(lambda: screen.state.client.hold_route(route, note=note or None, until=until)):
            screen.tell(f"held route {route}")


async def release(screen: LiveScreen, under_cursor: str | None) -> None:
    state = screen.state
    if (route := state.to_release(under_cursor)) is None:
        screen.tell("several routes are held; choose one in :routes" if state.holds else "no route is held")
        return
    question = f"Route {route} is {wording.hold(state.holds[route], state.now, state.when)}. Release it?"
    if await screen.confirmed(question, "Release"):
        await screen.carry_out(lambda: state.client.release_route(route), f"released route {route}")


async def replay_undone(screen: LiveScreen, filters: Filters, due: Due | None = None) -> None:
    request = ReplayRequest(which="undone", since=due and due.since, until=due and due.until)
    await _replay(screen, request, filters, _whose(filters, due))


async def replay_undone_of(screen: LiveScreen, chosen: Views) -> None:
    if rows := await _undone_rows(screen, chosen):
        await _replay(screen, ReplayRequest(which="rows", rows=rows), Filters(), f"of {wording.naming(chosen)}")


async def dismiss_undone(screen: LiveScreen, filters: Filters, due: Due | None = None) -> None:
    request = DismissRequest(since=due and due.since, until=due and due.until)
    await _dismiss(screen, request, filters, _whose(filters, due))


async def dismiss_undone_of(screen: LiveScreen, chosen: Views) -> None:
    if rows := await _undone_rows(screen, chosen):
        await _dismiss(screen, DismissRequest(which="rows", rows=rows), Filters(), f"of {wording.naming(chosen)}")


def _whose(filters: Filters, due: Due | None) -> str:
    whose = f"that match {text}" if (text := spell_filter(filters)) else "of all schedules"
    return f"{whose}, due {due.text}" if due else whose


async def _undone_rows(screen: LiveScreen, chosen: Views) -> list[str] | None:
    def read() -> list[str]:
        return [row.id for view in chosen for row in screen.state.client.runs(view.id, undone=True, limit=None)]

    if (rows := await screen.attempt(read)) == []:
        screen.tell(f"there are no undone turns of {wording.naming(chosen)}")
    return rows


def _by_route(counts: dict[str, int]) -> list[str]:
    lines = [(count, f"on {route}") for route, count in counts.items()]
    if len(lines) > _ROUTES:
        rest = lines[_ROUTES - 1 :]
        lines[_ROUTES - 1 :] = [(sum(count for count, _ in rest), f"on {len(rest):,} more routes")]
    return [f"{count:>7,} {where}" for count, where in lines]


async def _dismiss(screen: LiveScreen, request: DismissRequest, filters: Filters, whose: str) -> None:
    dismiss = partial(screen.state.client.dismiss, filters=filters, everything=True)
    # Turns that fall due while the question stands are not what was agreed to.
    request = request if request.rows else replace(request, until=request.until or screen.state.now)
    count, agreed = partial(dismiss, replace(request, dry_run=True)), 0
    while (trial := await screen.attempt(count)) and trial.total > agreed:  # more may run out of attempts meanwhile
        question = f"Dismiss {counted(trial.total, 'undone turn')} {whose}? They will count as needing nothing more."
        if not await screen.confirmed(question, "Dismiss", _by_route(trial.by_route)):
            return
        agreed = trial.total
    if trial and not trial.total:
        screen.tell(f"there are no undone turns {whose}")
    elif trial and (done := await screen.attempt(lambda: dismiss(request))):
        screen.tell(f"dismissed {counted(done.total, 'turn')}")
    screen.slow_reloads.hurry()


async def _replay(screen: LiveScreen, request: ReplayRequest, filters: Filters, whose: str) -> None:
    create = partial(screen.state.client.create_batch, filters=filters, everything=True)
    if (trial := await screen.attempt(lambda: create(replace(request, dry_run=True)))) is None:
        return
    if not trial.total:
        screen.tell(f"there are no undone turns {whose}")
        return
    question = f"Replay {counted(trial.total, 'undone turn')} {whose}?"
    question += "" if request.since else " This includes those older than a day."
    with suppress(Refusal, Unreachable):  # they may be more than a batch can hold
        every = await asyncio.to_thread(create, replace(request, dry_run=True, each=True))
        if (skipped := every.total - trial.total) > 0:
            question += f" It skips {counted(skipped, 'earlier missed turn')}; meerkatctl replay --each sends those."
    if not await screen.confirmed(question, "Replay", _by_route(trial.by_route)):
        return
    if await screen.attempt(lambda: create(request)):
        screen.app.clear_notifications()
        screen.post_message(ShowView("replays"))
