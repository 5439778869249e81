"""A claim that is undone leaves no trace, whatever was done to the schedule meanwhile."""

from copy import deepcopy

from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core import lifecycle
from meerkatctl.core.values.durations import HOUR, MINUTE
from meerkatctl.core.values.moments import rfc3339
from tests.support.clock import START
from tests.support.life import Life

timings = st.sampled_from(
    [
        {"every": "PT1M"},
        {"every": "PT1H"},
        {"cron": "@hourly"},
        {"cron": "@hourly", "jitter": "PT5M"},
        {"cron": "@daily", "overlap": "allow"},
        {"at": rfc3339(START + MINUTE)},
        {"at": rfc3339(START + 9 * HOUR)},
    ]
)


@given(timings, st.sampled_from(["rule", "retry", "manual"]), st.none() | timings)
def test_a_schedule_stands_as_if_it_had_not_been_claimed(timing, kind, edit):
    life = Life(**timing)
    if kind == "retry":
        life.call(503)
    elif kind == "manual":
        lifecycle.run_now(life.schedule, life.now)
    life.now = max(life.now, lifecycle.claimable_at(life.schedule))
    unclaimed, spec = deepcopy(life), life.schedule.spec
    run = life.claim()
    for each in (life, unclaimed) if edit else ():
        each.edit(**edit)
    lifecycle.unclaim(life.schedule, run.id, run.owner, spec, life.now)
    for each in (life, unclaimed):
        each.schedule.status.last_due, each.schedule.status.place = 0, None  # these may be too early, never too late
        each.schedule.recorded = {entry.due_at: entry for entry in each.schedule.recorded}
    assert life.schedule == unclaimed.schedule


def test_only_its_owner_can_undo_a_claim():
    life = Life(every="PT1M")
    run = life.claim()
    lifecycle.unclaim(life.schedule, run.id, "another", life.schedule.spec, life.now)
    assert life.schedule.runs == [run]


def test_a_resend_is_not_claimed_ahead():
    life = Life(every="PT1M")
    assert lifecycle.may_claim_ahead(life.schedule, life.policy, life.now)
    life.crash(life.claim())
    assert not lifecycle.may_claim_ahead(life.schedule, life.policy, life.now)


def test_a_call_that_may_never_have_left_a_dead_node_spends_no_attempt():
    life = Life(every="PT1H", retry={"attempts": 2})
    (run := life.claim()).is_ahead = True
    life.crash(run)
    assert [life.call(503).turn.attempt for _ in range(3)] == [2, 3, 1]
