"""Acting on schedules: pause, resume, run, replay, cancel, and a service's report."""

from collections.abc import Callable, Sequence
from functools import partial

from aiohttp import web

from meerkat_daemon.api import reached, responses
from meerkat_daemon.api.endpoint import ACTORS, REPORTERS, Endpoints, RequestContext
from meerkat_daemon.api.handlers.schedules import tagged
from meerkat_daemon.store import faults, history, schedules, search
from meerkat_daemon.store.schedules import Stored
from meerkat_daemon.store.transaction import Transaction
from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Invalid, NotFound
from meerkatctl.core.lifecycle.requests import read_pause, read_report
from meerkatctl.core.schedules.filters import SCHEDULE_FILTERS, Filter, read_filter
from meerkatctl.core.schedules.state import split_row_id
from meerkatctl.core.values import decoding, scrubbing
from meerkatctl.core.values.text import quoted
from meerkatctl.core.wire import PauseRequest, Recheck, Report, ResumeRequest, RunRequest, ScheduleView

endpoints = Endpoints()

Action = Callable[[Transaction, Sequence[Stored]], None]
_BULK = (*SCHEDULE_FILTERS, "all")


@endpoints("POST /api/schedules/pause", ACTORS, takes=PauseRequest, gives=list[ScheduleView], query=_BULK)
async def pause_schedules(ask: RequestContext) -> web.StreamResponse:
    """Pause every schedule that matches the filters. One that is paused already keeps its own pause."""
    return await _act_on_matches(ask, _pausing(ask, keep_existing=True))


@endpoints("POST /api/schedules/resume", ACTORS, takes=ResumeRequest, gives=list[ScheduleView], query=_BULK)
async def resume_schedules(ask: RequestContext) -> web.StreamResponse:
    """Resume every schedule that matches the filters."""
    return await _act_on_matches(ask, _resuming(ask))


@endpoints("POST /api/schedules/recheck", ACTORS, gives=Recheck)
async def recheck_schedules(ask: RequestContext) -> Recheck:
    """Try again every schedule that is set aside."""

    def find(tx: Transaction) -> list[int]:
        reach, found = ask.reach(tx), schedules.entries(tx, faults.keys(tx))
        return [each.key for each in found if reach.holds(each.ref.destination, each.ref.tenant_id, each.ref.roles)]

    def restore(batch: list[int], tx: Transaction) -> int:
        restored = schedules.restore(tx, batch, ask.now())
        ask.audit(tx, "schedule.recheck", ("schedules", f"{restored} of {len(batch)} restored"))
        return restored

    keys, restored = await ask.store.scan(find), 0
    for start in range(0, len(keys), reached.BATCH):
        restored += await ask.store.write(partial(restore, keys[start : start + reached.BATCH]))
    return Recheck(restored=restored, unreadable=len(keys) - restored)


@endpoints("POST /api/schedules/{id}/pause", ACTORS, takes=PauseRequest, gives=ScheduleView)
async def pause_schedule(ask: RequestContext) -> web.Response:
    """Stop new calls. A run in flight is left alone."""
    return tagged(await _act_on_one(ask, _pausing(ask)))


@endpoints("POST /api/schedules/{id}/resume", ACTORS, takes=ResumeRequest, gives=ScheduleView)
async def resume_schedule(ask: RequestContext) -> web.Response:
    """End a pause. The latest missed turn goes out, unless it is skipped or too late."""
    return tagged(await _act_on_one(ask, _resuming(ask)))


@endpoints("POST /api/schedules/{id}/run", ACTORS, status=202, takes=RunRequest, gives=ScheduleView)
async def run_schedule(ask: RequestContext) -> web.Response:
    """Run now, or replay a history row."""
    replay_of = decoding.read(ask.optional_body, RunRequest).replay_of

    def run(tx: Transaction, batch: Sequence[Stored]) -> None:
        [schedule] = batch
        if replay_of is None:
            lifecycle.run_now(schedule, ask.now())
            ask.audit(tx, "schedule.run", (schedule.id, schedule.spec.name))
            return
        owner, ordinal = split_row_id(replay_of) or (None, 0)
        row = history.by_ordinal(tx, schedule.key, ordinal) if owner == schedule.id else None
        if row is None:
            raise NotFound(f"this schedule has no history row {quoted(replay_of)}; list its runs", "replayOf")
        lifecycle.replay(schedule, row, ask.now())
        ask.audit(tx, "schedule.replay", (schedule.id, f"{schedule.spec.name}: {replay_of}"))

    return tagged(await _act_on_one(ask, run), 202)


@endpoints("DELETE /api/schedules/{id}/run", ACTORS, status=204)
async def cancel_run(ask: RequestContext) -> None:
    """Close the open runs as cancelled, and abandon their calls."""

    def cancel(tx: Transaction, batch: Sequence[Stored]) -> None:
        [schedule] = batch
        tx.changes.abandoned += lifecycle.cancel(schedule, ask.token.name, ask.now())
        ask.audit(tx, "schedule.cancel", (schedule.id, schedule.spec.name))

    await _act_on_one(ask, cancel)


@endpoints("PATCH /api/schedules/{id}/run", REPORTERS, status=204, takes=Report)
async def report_on_run(ask: RequestContext) -> None:
    """Report on accepted work. A 410 tells the job to stop."""
    said = read_report(ask.body)

    def report(tx: Transaction) -> Stored | None:
        schedule = reached.schedule(ask, tx, lock=True)
        if (run := schedule.find_run(said.run)) is None:
            return schedule
        reached.check_own_run(ask, run)
        tx.changes.taken += [run.id] if run.session and run.phase == "calling" else []
        if said.detail is not None:
            said.detail = scrubbing.safe_detail(said.detail, ask.services.vault.opened(run.secrets).values())
        lifecycle.report(schedule, run, said, ask.services.settings.policy, ask.now())
        schedules.save(tx, [schedule], ask.now())
        return None

    if without_it := await ask.store.write(report):
        row = await ask.store.read(lambda tx: history.by_run_id(tx, without_it.key, said.run))
        reached.check_own_run(ask, row)
        lifecycle.check_repeated_report(row, said)


def _pausing(ask: RequestContext, *, keep_existing: bool = False) -> Action:
    pause = read_pause(ask.optional_body, ask.token.name, ask.now())

    def act(tx: Transaction, batch: Sequence[Stored]) -> None:
        # A maintenance window's end must not start what someone stopped on purpose.
        batch = [schedule for schedule in batch if not (keep_existing and schedule.status.pause)]
        for schedule in batch:
            lifecycle.pause(schedule, pause)
        note = f": {pause.note}" if pause.note else ""
        ask.audit(tx, "schedule.pause", *((schedule.id, schedule.spec.name + note) for schedule in batch))

    return act


def _resuming(ask: RequestContext) -> Action:
    skip_missed = decoding.read(ask.optional_body, ResumeRequest).skip_missed
    only_by = ask.request.query.get("pausedBy")  # someone else may have paused it since it was found

    def act(tx: Transaction, batch: Sequence[Stored]) -> None:
        paused = [each for each in batch if (pause := each.status.pause) and only_by in (None, pause.by)]
        for schedule in paused:
            lifecycle.resume(schedule, ask.now(), skip_missed=skip_missed)
        note = ": skipping missed turns" if skip_missed else ""
        ask.audit(tx, "schedule.resume", *((schedule.id, schedule.spec.name + note) for schedule in paused))

    return act


async def _act_on_one(ask: RequestContext, action: Action) -> Stored:
    def work(tx: Transaction) -> Stored:
        schedule = reached.schedule(ask, tx, lock=True)
        action(tx, [schedule])
        schedules.save(tx, [schedule], ask.now())
        return schedule

    return await ask.store.write(work)


async def _act_on_matches(ask: RequestContext, action: Action) -> web.StreamResponse:
    """A batch to a transaction, so that claims go on in between."""
    wanted = read_filter(ask.request.query.items())
    if not responses.switch(ask.request, "all") and wanted in (Filter(), Filter(q="")):
        raise Invalid("with no filter this would act on every schedule; add a filter, or all=true", "all")
    keys = (await ask.store.scan(lambda tx: search.find(tx, reached.selection(ask, tx, wanted)))).keys

    def work(start: int, tx: Transaction) -> None:
        batch = reached.among(ask, tx, keys[start : start + reached.BATCH], lock=True)
        action(tx, batch)
        schedules.save(tx, batch, ask.now())

    for start in range(0, len(keys), reached.BATCH):
        await ask.store.write(partial(work, start))
    return await reached.stream(ask, keys)
