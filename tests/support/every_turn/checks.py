"""What must hold after every step, and at the end. A new invariant is a function of the story in one of the lists."""

from collections import Counter
from itertools import pairwise

from tests.support.every_turn.model import NOTHING, OUTCOMES
from tests.support.every_turn.timings import HOUR, SECOND, Date, moment_of, text


def no_work_is_done_twice(story):
    for (name, due), identifiers in story.workshop.worked.items():
        allowed = 1 + story.asked_again[name, due]
        assert len(identifiers) <= allowed, f"{name} at {text(due)} was done {len(identifiers)} times, not {allowed}"


def a_turn_has_one_identifier(story):
    for (name, due), identifiers in story.workshop.identifiers.items():
        allowed = 1 + story.asked_again[name, due]
        assert len(identifiers) <= allowed, f"{name} at {text(due)} had {len(identifiers)} identifiers, not {allowed}"


def only_due_turns_are_called(story):
    for visit in story.workshop.visits:
        job = story.model.jobs[visit.job]
        assert visit.due in job.due, f"{job.name} was called for {text(visit.due)}, which is none of {_list(job.due)}"


def the_counts_add_up_to_what_is_due(story):
    since = story.model.kept_since
    report = story.report()
    assert report.keys() <= story.model.jobs.keys(), f"the report has a schedule that nobody wrote: {report}"
    for job in story.model.jobs.values():
        row, due = story.kept(job), [turn for turn in job.due if turn >= since]
        assert sum(row[outcome] for outcome in OUTCOMES) == row["due"], f"{job.name} does not add up: {_brief(row)}"
        assert row["due"] == len(due), f"{job.name} has {_brief(row)}, but {len(due)} are due: {_list(due)}"


def done_is_what_the_service_confirmed(story):
    since = story.model.kept_since
    for job in story.model.jobs.values():
        row, done = story.kept(job), [turn for turn in job.done if turn >= since]
        assert row["done"] == len(done), f"{job.name} has {_brief(row)}, but the service confirmed {_list(done)}"


def a_turn_has_one_window(story):
    for visit in story.workshop.visits:
        job = story.model.jobs[visit.job]
        assert (visit.since is not None) == job.spec.cumulative, f"{job.name} was called with the since {visit.since}"
        if job.spec.cumulative:
            first = job.since.setdefault(visit.due, visit.since)
            assert first == visit.since <= visit.due, f"{job.name} at {text(visit.due)}: {_list({first, visit.since})}"


def done_windows_leave_no_gap_and_never_overlap(story):
    """A backfill may add windows from before the job was written, which need not reach the first of its own."""
    for job in (job for job in story.model.jobs.values() if job.spec.cumulative):
        reached = max((turn for turn in job.done if turn < job.created_at), default=0)
        done = sorted(turn for turn in job.done if turn >= job.created_at)
        windows = [(text(job.since[turn]), text(turn)) for turn in done]
        assert not done or reached <= job.since[done[0]] <= job.created_at, f"{job.name} begins with {windows[0]}"
        assert all(early[1] == late[0] for early, late in pairwise(windows)), f"{job.name} did {windows}"


def a_success_covers_its_window(story):
    for visit in (visit for visit in story.workshop.confirmed if visit.since is not None):
        job = story.model.jobs[visit.job]
        if visit.since + 2 * SECOND < visit.due and visit.due >= job.created_at:
            row = story.counts(job, visit.since + 1, visit.due - SECOND)
            assert not (row["undone"] or row["unknown"]), f"{job.name} has {_brief(row)} before {text(visit.due)}"


def turns_are_left_out_only_for_a_reason(story):
    for job in story.model.jobs.values():
        row = story.report().get(job.id, NOTHING)
        excuses = job.excuses | ({"unknown"} if story.model.restored_at else set())
        is_expired = job.has(Date) and job.spec.timing.at < story.model.kept_since
        excuses |= {"skipped"} if is_expired or job.is_replayed_in_part or job.spec.cumulative else set()
        for outcome in {"skipped", "cancelled", "dismissed", "unknown"} - excuses:
            # A turn that a batch gives back is again what it was.
            had = job.row[outcome] + (job.row["owed"] if "withdrawn" in excuses else 0)
            assert row[outcome] <= had, f"{job.name} went from {_brief(job.row)} to {_brief(row)} for no reason"


def the_sweep_takes_only_what_is_settled(story):
    for job in story.model.jobs.values():
        if job.gone == "swept" and job.row["due"]:
            is_undone = job.row["undone"] + job.row["unknown"] == job.row["due"]
            is_settled = not (job.row["owed"] or job.row["open"] or is_undone) or job.excuses
            assert is_settled, f"{job.name} was swept: {_brief(job.row)}"


def no_schedule_has_vanished(story):
    listed = {view["id"] for view in story.rig.ask("GET", "/api/schedules")}
    missing = [job.name for job in story.model.live() if job.id not in listed]
    assert not missing, f"{missing} are gone, and the sweep had no right to them"


def each_turn_is_counted_in_its_own_hour(story):
    since = story.model.kept_since
    due = Counter(turn // HOUR * HOUR for job in story.model.jobs.values() for turn in job.due if turn >= since)
    found = Counter({moment_of(key): row["due"] for key, row in story.rig.report(since, story.until, "hour").items()})
    assert +found == due, f"the report lacks turns in {_list(due - found)}, and has too many in {_list(found - due)}"


def every_turn_is_done_or_left_out(story):
    for job in story.model.jobs.values():
        row = story.report().get(job.id, NOTHING)
        assert not any(row[each] for each in ("owed", "open", "undone", "unknown")), f"{job.name} has {_brief(row)}"


def the_alert_tells_of_each_undone_turn_and_of_no_false_recovery(story):
    story.paging.check(story)


AFTER_EACH_STEP = [
    no_work_is_done_twice,
    a_turn_has_one_identifier,
    only_due_turns_are_called,
    the_counts_add_up_to_what_is_due,
    done_is_what_the_service_confirmed,
    a_turn_has_one_window,
    done_windows_leave_no_gap_and_never_overlap,
    a_success_covers_its_window,
    turns_are_left_out_only_for_a_reason,
    the_sweep_takes_only_what_is_settled,
    the_alert_tells_of_each_undone_turn_and_of_no_false_recovery,
]
AT_THE_END = [no_schedule_has_vanished, each_turn_is_counted_in_its_own_hour, every_turn_is_done_or_left_out]


def _brief(row):
    return {name: row[name] for name in ("due", *OUTCOMES) if row[name]}


def _list(moments):
    return [text(moment) for moment in sorted(moments)]
