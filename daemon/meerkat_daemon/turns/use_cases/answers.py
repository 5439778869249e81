"""What a service or a session says of a run."""

from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from msgspec.structs import replace

from meerkat_daemon.events import RunAcknowledged, SchedulesChanged
from meerkat_daemon.operations.operation import Actor, Operation, answer_or_refusal, reads, writes, writes_together
from meerkat_daemon.schedules.queries import loading, lookup, rows, saving
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.use_cases import reach
from meerkat_daemon.turns.queries import history, outputs
from meerkatctl.core import lifecycle, outcomes
from meerkatctl.core.errors import NotFound, Refusal
from meerkatctl.core.routing import credentials, oauth
from meerkatctl.core.routing.auth import fixed_authorization
from meerkatctl.core.schedules.state import EndedRun, OpenRun, Schedule
from meerkatctl.core.targets.sessions import ForwardedAnswer
from meerkatctl.core.values import scrubbing
from meerkatctl.core.values.durations import parse_iso
from meerkatctl.core.values.text import quoted
from meerkatctl.core.wire import Report

_WITHHELD = "the {} is withheld, because it could not be checked for secrets"


async def report(actor: Actor, schedule_id: str, said: Report) -> None:
    is_taken = await _report_unless_held(actor, (schedule_id, said)) or await _report_alone(actor, schedule_id, said)
    if not is_taken:
        row = await _ended_run(actor, schedule_id, said)  # it may read much history, so it holds no lock
        if row and row.session and lifecycle.takes_late_output(row, said):
            await _keep_late_output(actor, schedule_id, row.ordinal, said)
        lifecycle.check_repeated_report(row, said)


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
        outcome = outcomes.of_answer(heard, op.now, [*credentials.literals(schedule.spec)])
    if lifecycle.answer(schedule, said.run, said.attempt, outcome, op.policy_of(schedule), op.now):
        op.tx.events.append(RunAcknowledged(said.run))
        saving.save(op.tx, [schedule], op.now)


@writes_together
def _report_unless_held(requests: Sequence[tuple[Operation, tuple[str, Report]]]) -> list[bool | Refusal]:
    """It waits for no lock, so one schedule that is held keeps no other report waiting."""
    tx, now = requests[0][0].tx, requests[0][0].now
    keys = lookup.lock_ids_unless_held(tx, [schedule_id for _, (schedule_id, _) in requests])
    locked = {each.id: each for each in loading.read(tx, keys)}
    answers, changed = list[bool | Refusal](), {}
    for op, (schedule_id, said) in requests:
        schedule = locked.get(schedule_id)
        answers.append(
            answer_or_refusal(_take, op, schedule, said) if schedule and op.reach.holds(schedule.spec) else False
        )
        if schedule and answers[-1] is True:
            changed[schedule_id] = schedule
    saving.save(tx, changed.values(), now)
    return answers


@writes
def _report_alone(op: Operation, schedule_id: str, said: Report) -> bool:
    schedule = reach.schedule(op, schedule_id, lock=True)
    if is_taken := _take(op, schedule, said):
        saving.save(op.tx, [schedule], op.now)
    return is_taken


def _take(op: Operation, schedule: Stored, said: Report) -> bool:
    """False if the run is not open."""
    if (run := schedule.find_run(said.run)) is None:
        return False
    _check_own_run(op, schedule.id, run)
    acknowledges = run.session and run.phase == "calling"
    if said.detail is not None:
        said = replace(said, detail=_scrubbed(op, schedule, run, said.detail))
    row = lifecycle.report(schedule, run, said, op.policy_of(schedule), op.now)
    if row and said.output:
        outputs.add(op.tx, schedule.key, row, _scrubbed_output(op, schedule, run, said.output))
    if acknowledges:
        op.tx.events.append(RunAcknowledged(run.id))
    return True


def _scrubbed(op: Operation, schedule: Schedule, run: OpenRun, detail: str) -> str:
    if (secrets := _secrets(op, schedule, run)) is None:
        return _WITHHELD.format("detail")
    return scrubbing.safe_detail(detail, secrets)


def _scrubbed_output(op: Operation, schedule: Schedule, run: OpenRun | None, output: str) -> str:
    if (secrets := _secrets(op, schedule, run)) is None:
        return _WITHHELD.format("output")
    return scrubbing.of_output(output.encode(), secrets)


def _secrets(op: Operation, schedule: Schedule, run: OpenRun | None) -> list[str] | None:
    """What a run's call carried, if that can still be known."""
    route = op.configuration.routes.get(schedule.spec.route_id)
    try:
        carried = op.resources.vault.opened(run.secrets) if run else {}
    except InvalidTag:  # it was claimed in the very moment of a rekey, and the old key has since been dropped
        return None
    secrets, auth = [*carried.values(), *credentials.literals(schedule.spec, route)], route and route.auth
    if auth and not auth.oauth2:
        secrets.append(fixed_authorization(auth, carried)[1])
    elif run and auth and run.status is None and oauth.TOKEN_LABEL not in carried:
        # The report has overtaken the 202, so only the node that made the call knows its token.
        if (token := op.resources.token_carried_by(run.id, run.turn.attempt)) is None:
            return None
        secrets.append(token)
    return secrets


@reads
def _ended_run(op: Operation, schedule_id: str, said: Report) -> EndedRun | None:
    row = history.by_run_id(op.tx, reach.entry(op, schedule_id).key, said.run)
    _check_own_run(op, schedule_id, row)
    return row


@writes
def _keep_late_output(op: Operation, schedule_id: str, ordinal: int, said: Report) -> None:
    """Only for a session's run: it carried nothing from the vault, and an ended run no longer says what did."""
    schedule = reach.schedule(op, schedule_id, lock=True)
    row = history.by_ordinal(op.tx, schedule.key, ordinal)
    if row and lifecycle.takes_late_output(row, said):
        outputs.add_to_stored(op.tx, schedule.key, row, _scrubbed_output(op, schedule, None, said.output or ""))
        op.tx.events.append(SchedulesChanged([rows.reference(schedule)]))


def _check_own_run(op: Operation, schedule_id: str, run: OpenRun | EndedRun | None) -> None:
    """An identity's token reaches the runs that were handed to that identity, and nothing else."""
    identity = op.actor.token.identity
    if identity and not (run and run.session and op.actor.speaks_for(run.session)):
        raise NotFound(f"there is no schedule {quoted(schedule_id)} with such a run of {identity}'s")
