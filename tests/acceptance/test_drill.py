import sys
from types import SimpleNamespace

import pytest

from meerkatctl.core.schedules.record import OUTCOMES
from tests.drill import sums, verdict
from tests.drill.drill import FAULTS, drill
from tests.drill.witness import Seen

WITHOUT_THE_FENCE = """
from meerkatctl.core.lifecycle import answers
from meerkatctl.cli.main import main
fenced = answers._still_calling
answers._still_calling = lambda it, run, _: fenced(it, run, 1) or fenced(it, run, 2) or fenced(it, run, 3)
main()
"""


@pytest.mark.usefixtures("postgres")
def test_a_short_drill_breaks_no_promise(tmp_path):
    result = drill(tmp_path, turns=2000, faults=len(FAULTS), seed=1)
    assert (result.violations, set(result.faults)) == ([], set(FAULTS))
    assert result.turns >= 2000 and result.resends and result.most_claimed_ahead and result.not_done


@pytest.mark.usefixtures("postgres")
def test_the_drill_fails_without_the_fence(tmp_path):
    program = [sys.executable, "-c", WITHOUT_THE_FENCE]
    result = drill(tmp_path, turns=1000, faults=5, seed=1, kinds=["freeze"], program=program)
    assert any("not its attempt's" in violation for violation in result.violations)


DUE = 5000


def call(**changed):
    fields = {"at": 5.0, "path": "/quick", "job": "job", "turn": "turn", "run": "run", "attempt": 1, "status": 200}
    return Seen(**fields | {"due": DUE} | changed)


def row(**changed):
    fields = {"id": "row", "schedule_id": "job", "turn_id": "turn", "run_id": "run", "state": "done", "attempt": 1}
    return SimpleNamespace(**fields | {"turns": None, "cause": None, "node": "a", "late_ms": 0} | changed)


def counts(**changed):
    return {"key": "job"} | dict.fromkeys(OUTCOMES, 0) | {"due": 1, "done": 1, "runs": 1} | changed


def judged(**doctored):
    """One date that was done, but for what is doctored."""
    record = {"report": [counts()], "dates": {"job": DUE}, "deleted_at": {}, "rows": [row()], "calls": [call()]}
    record |= doctored
    witness = SimpleNamespace(calls=record.pop("calls"), finished=set())
    return "\n".join(sums.of_the_last_report(**record, witness=witness))


@pytest.mark.parametrize(
    ("doctored", "complaint"),
    [
        ({"report": [counts(undone=1)]}, "does not add up"),
        ({"report": []}, "0 turns due in the report, and not 1"),
        ({"report": [counts(due=2, skipped=1)]}, "2 turns due in the report, and not 1"),
        ({"dates": {}, "rows": [row(), row(turns=3, turn_id=None, state="dropped")]}, "and not 4"),
        ({"deleted_at": {"job": 4}}, "1 turns due in the report, and not 0"),
        ({"calls": []}, "the service did 0 of 0 seen"),
        ({"calls": [call(status=500)]}, "the service did 0 of 1 seen"),
        ({"calls": [call(status=202)]}, "the service did 0 of 1 seen"),
        ({"calls": [call(turn="another")]}, "the service never did it"),
        ({"calls": [call(), call(turn="another")]}, "the service saw 2"),
        ({"report": [counts(done=0, undone=1)]}, "0 done in the report, and 1 in its history"),
        ({"report": [counts(done=0, owed=1)]}, "ends with 1 owed"),
        ({"report": [counts(runs=2)]}, "2 runs in the report"),
    ],
)
def test_a_doctored_record_does_not_match_the_report(doctored, complaint):
    assert not judged()
    assert complaint in judged(**doctored)


def test_a_turn_counts_once_under_way_and_in_each_grouping():
    assert not any(sums.of_a_report_under_way([counts(done=0, open=1)], {"job"}))
    assert any(sums.of_a_report_under_way([], {"job"}))
    assert any(sums.of_a_report_under_way([counts(due=2, open=1)], {"job"}))
    assert not any(sums.of_groupings([counts(), counts(key="other")], [counts(due=2, done=2, runs=2)]))
    assert any(sums.of_groupings([counts(), counts(key="other")], [counts()]))


def test_a_turn_has_one_identifier_of_its_own():
    assert not any(verdict.of_identifiers([call(), call(run="replay"), call(turn="next", due=DUE + 1)]))
    assert any(verdict.of_identifiers([call(), call(turn="another")]))
    assert any(verdict.of_identifiers([call(), call(due=DUE + 1)]))


def test_a_resent_run_has_one_attempt_to_spare():
    assert not any(verdict.of_attempts([row(attempt=4)], [call(attempt=4)], set()))
    assert any(verdict.of_attempts([row(attempt=5)], [call(attempt=5)], set()))
    assert any(verdict.of_attempts([row()], [call(), call()], set()))


def test_only_the_calls_in_flight_may_end_without_arriving():
    jobs = [f"job-{n}" for n in range(verdict.SLOTS + 1)]
    lost, cancelled = ([row(schedule_id=job, state=state) for job in jobs] for state in ("lost", "cancelled"))
    dates, one_arrived = dict.fromkeys(jobs, DUE), [call(job=jobs[0])]
    assert not any(verdict.of_hurried_turns(dates, {"a": [6]}, lost, one_arrived))
    assert any(verdict.of_hurried_turns(dates, {"a": [6, 9]}, lost, []))
    assert any(verdict.of_hurried_turns(dates, {"a": [4]}, lost, one_arrived))
    assert not any(verdict.of_restores([set(jobs)], 1, cancelled, one_arrived))
    assert any(verdict.of_restores([set(jobs)], 1, cancelled, []))
