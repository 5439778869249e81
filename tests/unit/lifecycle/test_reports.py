import pytest

from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Conflict, RunClosed
from meerkatctl.core.explaining import views
from meerkatctl.core.values.durations import HOUR, MINUTE
from meerkatctl.core.wire import Report
from tests.support.life import POLICY, Life
from tests.support.rules import HOURLY, NOW


class TestLongWork:
    def test_reports_renew_the_lease_and_silence_loses_the_run(self):
        life = Life(**NOW)
        run = life.call(202)
        life.crash(run)
        life.now += 4 * MINUTE
        life.report(run, progress=40, detail="half")
        lifecycle.expire_leases(life.schedule, POLICY, life.now + POLICY.lease - 1)
        assert (life.claim(), views.schedule_view(life.schedule).progress) == (None, 40)
        lifecycle.expire_leases(life.schedule, POLICY, life.now + POLICY.lease)
        assert (life.states, life.wait) == (["lost"], None)

    def test_a_report_before_the_answer_wins(self):
        life = Life(**NOW)
        life.report(run := life.claim())
        life.answer(run, 500)
        assert (life.states, run.phase) == ([], "accepted")

    @pytest.mark.parametrize(("retry_in", "wait"), [(None, HOUR), ("PT10M", 10 * MINUTE)])
    def test_a_reported_failure_is_only_ever_deferred(self, retry_in, wait):
        life = Life(**HOURLY)
        life.report(life.call(202), state="failed", detail="disk full", retry_in=retry_in)
        assert (life.rows[0].detail, life.wait) == ("disk full", wait)

    def test_only_the_closing_report_may_be_repeated(self):
        life = Life(**HOURLY)
        life.report(life.call(202), state="done")
        life.call(200)
        reported, answered = life.rows
        lifecycle.check_repeated_report(reported, Report(run="r1", state="done"))
        for row, state, refusal in [
            (reported, "running", RunClosed),
            (answered, "done", RunClosed),
            (None, "done", Conflict),
        ]:
            with pytest.raises(refusal):
                lifecycle.check_repeated_report(row, Report(run="r", state=state))
