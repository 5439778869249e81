"""A run that the service accepted: its reports, and the lease that ends it if they stop."""

from meerkatctl.core.errors import Conflict, RunClosed
from meerkatctl.core.lifecycle import retries, turns
from meerkatctl.core.lifecycle.answers import defer
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.state import EndedRun, OpenRun, Schedule
from meerkatctl.core.values.durations import parse_iso, spell
from meerkatctl.core.values.text import quoted
from meerkatctl.core.wire import Report


def report(schedule: Schedule, run: OpenRun, said: Report, policy: Policy, now: int) -> EndedRun | None:
    """Returns the history row, if the report ends the run."""
    if said.session not in (None, run.session):
        raise RunClosed("the run has been resent to another session; leave it to that one", stop="resent")
    run.has_reported, schedule.status.unreported_at = True, None
    if said.state == "running":
        run.owner, run.lease_until = None, now + policy.lease
        if said.progress not in (None, run.progress) or said.detail not in (None, run.detail):
            run.moved_at = now
        run.progress = run.progress if said.progress is None else said.progress
        run.detail = run.detail if said.detail is None else said.detail
        return None
    detail = said.detail or f"the service reported {said.state}"
    if said.retry_in:
        row = defer(schedule, run, detail, parse_iso(said.retry_in), policy, now)
    elif said.state == "failed":
        row = turns.close_run(schedule, run, "failed", detail, now)
        retries.after_failure(schedule, run, retries.REPORTED, policy, now)
    else:
        row = turns.close_run(schedule, run, "done", detail, now)
        turns.end_turn(schedule, run.turn, now)
    row.reported = True
    return row


def check_repeated_report(row: EndedRun | None, said: Report) -> None:
    """Refuses a report on a run that is not open, unless it repeats the report that closed it."""
    if row is None:
        raise Conflict(f"this schedule never had the run {quoted(said.run)}; send the call's Meerkat-Job-Run", "run")
    if not (row.reported and row.state == said.state):
        raise RunClosed(f"the run has already ended as {row.state}; stop working on it", stop=row.state)


def takes_late_output(row: EndedRun, said: Report) -> bool:
    """Whether a report's output is kept although its run has ended. A worker that was stopped can send it only then."""
    return bool(said.output) and not (row.reported or row.has_output) and said.session in (None, row.session)


def expire_leases(schedule: Schedule, policy: Policy, now: int) -> None:
    for run in [run for run in schedule.runs if run.lease_until is not None and run.lease_until <= now]:
        detail = f"accepted, then no report within the {spell(policy.lease)} lease"
        turns.close_run(schedule, run, "lost", turns.with_last_words(detail, run), now)
        if not run.has_reported:
            schedule.status.unreported_at = now
        retries.after_failure(schedule, run, retries.LOST, policy, now)
