"""What operators do to schedules: pause, resume and cancel."""

from collections.abc import Sequence

from meerkat_daemon.events import RunsCancelled
from meerkat_daemon.operations.operation import Actor, Operation, writes
from meerkat_daemon.parts import in_parts
from meerkat_daemon.schedules.queries import saving
from meerkat_daemon.schedules.use_cases import reach, reading
from meerkatctl.core import lifecycle
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.schedules.state import Pause, Schedule


@writes
def pause(op: Operation, schedule_id: str, pause: Pause) -> Schedule:
    with reach.changing(op, schedule_id) as schedule:
        _pause(op, [schedule], pause)
    return schedule


@writes
def resume(op: Operation, schedule_id: str, *, skip_missed: bool) -> Schedule:
    with reach.changing(op, schedule_id) as schedule:
        _resume(op, [schedule], skip_missed)
    return schedule


async def pause_matching(actor: Actor, wanted: Filter, pause: Pause) -> Sequence[int]:
    """Returns the keys of the matches."""
    parts = in_parts(await reading.to_act_on(actor, wanted))
    return [key for part in parts for key in await _pause_batch(actor, wanted, part, pause)]


async def resume_matching(actor: Actor, wanted: Filter, *, skip_missed: bool) -> Sequence[int]:
    """Returns the keys of the matches."""
    parts = in_parts(await reading.to_act_on(actor, wanted))
    return [key for part in parts for key in await _resume_batch(actor, wanted, part, skip_missed)]


@writes
def cancel(op: Operation, schedule_id: str) -> None:
    with reach.changing(op, schedule_id) as schedule:
        op.tx.events.append(RunsCancelled(lifecycle.cancel(schedule, op.actor.token.name, op.now)))
    op.audit("schedule.cancel", (schedule.id, schedule.spec.name))


@writes
def _pause_batch(op: Operation, wanted: Filter, keys: Sequence[int], pause: Pause) -> list[int]:
    matching = reach.lock_matching(op, wanted, keys)
    # A pause that is there already stays: a maintenance window's end must not start what someone stopped on purpose.
    batch = [each for each in reach.among(op, matching) if not each.status.pause]
    _pause(op, batch, pause)
    saving.save(op.tx, batch, op.now)
    return matching


@writes
def _resume_batch(op: Operation, wanted: Filter, keys: Sequence[int], skip_missed: bool) -> list[int]:
    matching = reach.lock_matching(op, wanted, keys)
    batch = [each for each in reach.among(op, matching) if each.status.pause]
    _resume(op, batch, skip_missed)
    saving.save(op.tx, batch, op.now)
    return matching


def _pause(op: Operation, schedules: Sequence[Schedule], pause: Pause) -> None:
    for schedule in schedules:
        lifecycle.pause(schedule, pause, op.now)
    note = f": {pause.note}" if pause.note else ""
    op.audit("schedule.pause", *((each.id, each.spec.name + note) for each in schedules))


def _resume(op: Operation, schedules: Sequence[Schedule], skip_missed: bool) -> None:
    paused = [each for each in schedules if each.status.pause]
    for schedule in paused:
        lifecycle.resume(schedule, op.actor.token.name, op.now, skip_missed=skip_missed)
    note = ": skipping missed turns" if skip_missed else ""
    op.audit("schedule.resume", *((each.id, each.spec.name + note) for each in paused))
