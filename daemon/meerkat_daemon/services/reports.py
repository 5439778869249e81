"""What a service or a session says of a run."""

from msgspec.structs import replace

from meerkat_daemon.events import RunAcknowledged
from meerkat_daemon.services import reach
from meerkat_daemon.services.operation import Actor, Operation, reads, writes
from meerkat_daemon.store import history, saving
from meerkatctl.core import lifecycle, outcomes
from meerkatctl.core.errors import NotFound
from meerkatctl.core.schedules.state import EndedRun, OpenRun
from meerkatctl.core.targets.sessions import ForwardedAnswer
from meerkatctl.core.values import scrubbing
from meerkatctl.core.values.durations import parse_iso
from meerkatctl.core.values.text import quoted
from meerkatctl.core.wire import Report


async def report(actor: Actor, schedule_id: str, said: Report) -> None:
    if not await _report_on_open_run(actor, schedule_id, said):
        await _check_is_a_repeat(actor, schedule_id, said)  # it may read much history, so it holds no lock


@writes
def answer(op: Operation, schedule_id: str, said: ForwardedAnswer) -> None:
    """A local server's answer counts as a route's would."""
    schedule = reach.schedule(op, schedule_id, lock=True)
    _check_own_run(op, schedule_id, schedule.find_run(said.run))
    if said.status is None:
        outcome = outcomes.timed_out(parse_iso(schedule.spec.timeout))
    else:
        body = said.body[: outcomes.MAX_ANSWER]
        heard = outcomes.Answer(said.status, body, said.content_type, said.retry_after, said.location)
        outcome = outcomes.of_answer(heard, op.now)
    if lifecycle.answer(schedule, said.run, said.attempt, outcome, op.resources.policy, op.now):
        op.tx.events.append(RunAcknowledged(said.run))
        saving.save(op.tx, [schedule], op.now)


@writes
def _report_on_open_run(op: Operation, schedule_id: str, said: Report) -> bool:
    schedule = reach.schedule(op, schedule_id, lock=True)
    if (run := schedule.find_run(said.run)) is None:
        return False
    _check_own_run(op, schedule_id, run)
    if run.session and run.phase == "calling":
        op.tx.events.append(RunAcknowledged(run.id))
    if said.detail is not None:
        secrets = op.resources.vault.opened(run.secrets).values()
        said = replace(said, detail=scrubbing.safe_detail(said.detail, secrets))
    lifecycle.report(schedule, run, said, op.resources.policy, op.now)
    saving.save(op.tx, [schedule], op.now)
    return True


@reads
def _check_is_a_repeat(op: Operation, schedule_id: str, said: Report) -> None:
    row = history.by_run_id(op.tx, reach.entry(op, schedule_id).key, said.run)
    _check_own_run(op, schedule_id, row)
    lifecycle.check_repeated_report(row, said)


def _check_own_run(op: Operation, schedule_id: str, run: OpenRun | EndedRun | None) -> None:
    """An identity's token reaches the runs that were handed to that identity, and nothing else."""
    identity = op.actor.token.identity
    if identity and not (run and run.session and op.actor.speaks_for(run.session)):
        raise NotFound(f"there is no schedule {quoted(schedule_id)} with such a run of {identity}'s")
