import pytest

from meerkatctl.core import lifecycle, outcomes
from meerkatctl.core.errors import Conflict, RunClosed
from meerkatctl.core.explaining import occurrences, views
from meerkatctl.core.schedules.state import Pause
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from meerkatctl.core.values.moments import rfc3339
from meerkatctl.core.wire import Report
from tests.support.clock import START
from tests.support.life import POLICY, Life

HOURLY, EACH_MINUTE, NOW = {"every": "PT1H"}, {"cron": "* * * * *"}, {"at": rfc3339(START)}


class TestWhen:
    @pytest.mark.parametrize(
        ("fields", "wait"),
        [
            (HOURLY, 0),
            (HOURLY | {"startAt": rfc3339(START + DAY)}, DAY),
            (HOURLY | {"startAt": rfc3339(START - DAY)}, 0),
            (HOURLY | {"endAt": rfc3339(START - 1)}, None),
            ({"cron": "@hourly"}, HOUR),
            ({"cron": "@hourly", "startAt": rfc3339(START + DAY)}, DAY),
            ({"cron": "0 14 * * *", "timezone": "Europe/Paris"}, HOUR),
            ({"at": rfc3339(START + 1250)}, 1250),
            ({"at": rfc3339(START - DAY)}, -DAY),
        ],
    )
    def test_the_first_turn(self, fields, wait):
        assert Life(**fields).wait == wait

    def test_nothing_leaves_a_millisecond_early(self):
        life = Life(cron="@hourly")
        assert life.claim(HOUR - 1) is None
        assert life.claim(1).turn.due_at == START + HOUR

    def test_a_cadence_counts_from_the_end(self):
        life = Life(**HOURLY)
        run = life.claim()
        assert (life.wait, life.schedule.state) == (None, "running")
        life.answer(run, 200, after=20 * SECOND)
        assert (life.wait, life.schedule.state) == (HOUR, "waiting")

    @pytest.mark.parametrize("rule", [HOURLY, {"cron": "@hourly"}])
    def test_the_last_turn_may_fall_on_the_end(self, rule):
        life = Life(**rule, startAt=rfc3339(START + HOUR), endAt=rfc3339(START + 2 * HOUR))
        assert [life.call(200).turn.due_at for _ in range(2)] == [START + HOUR, START + 2 * HOUR]
        assert life.schedule.state == "finished"

    def test_jitter_is_one_offset_for_each_schedule(self):
        offsets = set()
        for number in range(30):
            life = Life(f"sch_{number}", cron="@hourly", jitter="PT10M")
            [offset] = {life.call(200).turn.due_at - START - hours * HOUR for hours in (1, 2, 3)}
            offsets.add(offset)
        assert len(offsets) == 30 and 0 <= min(offsets) < 2 * MINUTE < 8 * MINUTE < max(offsets) < 10 * MINUTE


class TestLateTurns:
    def test_missed_turns_collapse_into_the_latest(self):
        life = Life(cron="@hourly")
        run = life.claim(5 * HOUR + MINUTE)
        assert (run.turn.due_at, life.states, life.rows[0].turns) == (START + 5 * HOUR, ["dropped"], 4)
        life.answer(run, 200)
        assert (life.wait, life.rows[1].late) == (59 * MINUTE, MINUTE)

    @pytest.mark.parametrize(("rule", "wait"), [(NOW, None), (HOURLY, HOUR)])
    def test_past_catch_up_it_is_dropped_and_the_rule_carries_on(self, rule, wait):
        assert Life(**rule, catchUp=60).claim(MINUTE)
        life = Life(**rule, catchUp=60)
        assert life.claim(MINUTE + 1) is None
        assert (life.states, life.rows[0].run_id, life.wait) == (["dropped"], None, wait)

    def test_a_retry_that_waited_out_a_pause_does_not_cost_the_turn_now_owed(self):
        life = Life(cron="@hourly", catchUp=300)
        life.call(503)
        assert life.claim(2 * HOUR + MINUTE).turn.due_at == START + 3 * HOUR
        assert life.states == ["failed", "dropped", "dropped"]


class TestOverlap:
    def test_turns_that_pass_become_one_row_that_is_not_the_last_result(self):
        life = Life(**EACH_MINUTE)
        run = life.call(202)
        assert life.claim(3 * MINUTE + SECOND) is None
        life.report(run, state="done")
        assert (life.states, life.rows[1].turns, life.wait) == (["done", "skipped"], 3, 59 * SECOND)
        assert life.schedule.status.recent == ["done"]

    def test_a_waiting_retry_holds_the_calendar(self):
        life = Life(**EACH_MINUTE)
        assert [life.call(503).turn.attempt for _ in range(3)] == [1, 2, 3]
        assert (life.states[3:], life.rows[3].turns) == (["skipped"], 2)

    def test_allow_keeps_ten_open(self):
        life = Life(**EACH_MINUTE, overlap="allow")
        runs = [life.claim(MINUTE) for _ in range(11)]
        assert all(runs[:10]) and runs[10] is None and life.states == ["skipped"]
        life.answer(runs[3], 200)
        assert life.claim(MINUTE)


class TestRetries:
    def test_three_runs_form_a_chain(self):
        life = Life(**NOW)
        runs = [life.call(503) for _ in range(3)]
        assert [run.started_at - START for run in runs] == [0, 30 * SECOND, 150 * SECOND]
        assert [(row.attempt, row.cause, row.of_run, row.due_at) for row in life.rows] == [
            (1, None, None, START),
            (2, "retry", "run-one-1", START),
            (3, "retry", "run-one-2", START),
        ]
        assert (len({run.id for run in runs}), life.schedule.state) == (3, "finished")

    def test_none_leaves_later_than_catch_up(self):
        life = Life(**HOURLY, catchUp=60)
        life.call(503), life.call(503)
        assert life.wait == HOUR

    @pytest.mark.parametrize(("every", "attempts"), [("PT11H59M", [1, 1, 1]), ("PT12H", [1, 2, 3])])
    def test_an_outage_is_remembered_for_twelve_hours(self, every, attempts):
        life = Life(every=every)
        assert [life.call(503).turn.attempt for _ in range(6)] == [1, 2, 3, *attempts]
        assert (life.schedule.state, life.schedule.status.failing_since) == ("failing", START)

    def test_a_success_ends_the_outage(self):
        life = Life(**HOURLY)
        assert [life.call(status).turn.attempt for status in (503, 503, 503, 200, 503, 200)] == [1, 2, 3, 1, 1, 2]
        assert life.schedule.status.failing_since is None

    @pytest.mark.parametrize("replays", [False, True])
    def test_a_request_gets_three_even_in_an_outage(self, replays):
        life = Life(**HOURLY)
        for _ in range(3):
            life.call(503)
        lifecycle.replay(life.schedule, life.rows[0], life.now) if replays else lifecycle.run_now(
            life.schedule, life.now
        )
        assert [life.call(503).turn.attempt for _ in range(3)] == [1, 2, 3]

    @pytest.mark.parametrize(
        ("policy", "row", "wait"), [("fail", ("failed", 404), 30 * SECOND), ("skip", ("skipped", None), HOUR)]
    )
    def test_a_missing_target(self, policy, row, wait):
        life = Life(**HOURLY, onMissingTarget=policy)
        life.end(life.claim(), outcomes.missing("svc is gone"))
        assert ((life.rows[0].state, life.rows[0].status), life.wait) == (row, wait)
        assert "svc is gone" in life.rows[0].detail


class TestDeferrals:
    @pytest.mark.parametrize(("asked", "wait"), [("1", MINUTE), ("600", 10 * MINUTE), ("9" * 400, DAY)])
    def test_the_wait_is_clamped(self, asked, wait):
        life = Life(**NOW)
        life.call(424, retry_after=asked)
        assert life.wait == wait

    def test_attempts_and_catch_up_count_afresh(self):
        life = Life(**NOW, catchUp=200)
        life.call(503), life.call(424, retry_after="3600")
        turns = [life.call(503).turn for _ in range(3)]
        assert [(turn.attempt, turn.cause, turn.due_at) for turn in turns[:2]] == [
            (1, "asked", START),
            (2, "retry", START),
        ]

    def test_the_sixth_request_lets_the_turn_go(self):
        life = Life(**HOURLY)
        for _ in range(6):
            life.call(424, retry_after="60")
        assert life.wait == HOUR
        assert ["let go" in row.detail for row in life.rows] == [False] * 5 + [True]


class TestResends:
    def test_the_identifier_stays_until_the_attempts_are_spent(self):
        life, seen = Life(**NOW), []
        while run := life.claim():
            seen.append((run.id, run.turn.attempt))
            life.crash(run)
        assert (seen, life.states) == ([("r1", 1), ("r1", 2), ("r1", 3)], ["lost"])

    def test_past_catch_up_it_is_lost(self):
        life = Life(**NOW, catchUp=60)
        life.crash(life.claim())
        assert (life.claim(2 * MINUTE), life.states) == (None, ["lost"])

    def test_it_waits_out_a_pause(self):
        life = Life(**NOW)
        life.crash(life.claim())
        lifecycle.pause(life.schedule, Pause("tests"))
        assert life.claim(DAY) is None
        lifecycle.resume(life.schedule, life.now)
        assert life.claim().id == "r1"

    def test_an_old_attempts_answer_is_ignored(self):
        life = Life(**NOW)
        life.crash(life.claim())
        life.answer(run := life.claim(), 500, attempt=1)
        life.answer(run, 200)
        assert life.states == ["done"]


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


class TestEdits:
    def test_the_same_timing_leaves_a_retry_alone(self):
        life = Life(**HOURLY)
        life.call(503)
        life.edit(every="PT60M", path="/new")
        assert life.wait == 30 * SECOND

    @pytest.mark.parametrize(
        ("fields", "wait"),
        [
            ({"every": "PT2H"}, 2 * HOUR - 2 * MINUTE),
            ({"every": "PT1M"}, 0),
            ({"every": "PT1M", "startAt": rfc3339(START + DAY)}, DAY - 2 * MINUTE),
            ({"cron": "@hourly"}, 58 * MINUTE),
            ({"at": rfc3339(START + HOUR)}, 58 * MINUTE),
        ],
    )
    def test_new_timing_disarms_a_retry(self, fields, wait):
        life = Life(**HOURLY)
        life.call(503)
        life.now += 2 * MINUTE
        life.edit(**fields)
        assert (life.wait, life.schedule.status.waiting) == (wait, [])

    def test_only_a_new_date_revives(self):
        life = Life(**NOW)
        life.call(200)
        life.edit(at="2030-01-07T13:00:00+01:00")
        assert life.wait is None
        life.edit(at=rfc3339(START + DAY))
        assert life.wait == DAY

    @pytest.mark.parametrize("status", [200, 503, 424])
    @pytest.mark.parametrize("fields", [{"at": rfc3339(START + 2 * HOUR)}, {"every": "PT2H"}, {"cron": "0 14 * * *"}])
    def test_a_close_undoes_neither_an_edit_nor_a_pause(self, status, fields):
        life = Life(**HOURLY)
        run = life.claim()
        life.edit(**fields, paused=True)
        life.answer(run, status, retry_after="60")
        assert (life.wait, life.schedule.state) == (2 * HOUR, "paused")

    def test_leaving_out_paused_keeps_the_pause(self):
        life = Life(**HOURLY)
        lifecycle.pause(life.schedule, pause := Pause("ops", "upgrade"))
        for paused, kept in [(None, pause), (True, pause), (False, None)]:
            life.edit(**HOURLY, paused=paused)
            assert life.schedule.status.pause == kept


class TestActions:
    @pytest.mark.parametrize(("rule", "wait"), [({"at": rfc3339(START + DAY)}, None), ({"cron": "@daily"}, 12 * HOUR)])
    def test_run_now_uses_up_a_date_but_not_an_occurrence(self, rule, wait):
        life = Life(**rule)
        for _ in range(2):
            lifecycle.run_now(life.schedule, life.now)
            assert (life.call(200).turn.cause, life.wait) == ("manual", wait)

    def test_run_now_takes_the_place_of_a_retry(self):
        life = Life(**HOURLY)
        life.call(503)
        lifecycle.run_now(life.schedule, life.now)
        life.call(200)
        assert life.wait == HOUR

    def test_a_replay_uses_up_nothing_and_counts_catch_up_from_the_request(self):
        life = Life(**HOURLY, catchUp=60)
        life.call(500)
        life.now += 10 * MINUTE
        lifecycle.replay(life.schedule, life.rows[0], life.now)
        turn = life.call(200).turn
        assert (turn.due_at, turn.cause, turn.of_run, life.wait) == (START, "replay", "run-one-1", 50 * MINUTE)

    def test_run_now_is_refused_in_flight_and_while_paused(self):
        life = Life(**HOURLY)
        life.claim()
        with pytest.raises(Conflict, match="in flight"):
            lifecycle.run_now(life.schedule, life.now)
        lifecycle.pause(life.schedule, Pause("tests"))
        with pytest.raises(Conflict, match="paused"):
            lifecycle.run_now(life.schedule, life.now)

    def test_cancel(self):
        life = Life(**HOURLY)
        run = life.claim()
        assert lifecycle.cancel(life.schedule, "ops", life.now) == [run.id]
        life.answer(run, 200)
        assert (life.states, life.wait) == (["cancelled"], HOUR)
        with pytest.raises(Conflict):
            lifecycle.cancel(life.schedule, "ops", life.now)

    @pytest.mark.parametrize(("rule", "wait"), [(NOW, None), (HOURLY, HOUR), ({"cron": "@hourly"}, 30 * MINUTE)])
    def test_resuming_can_skip_what_is_owed(self, rule, wait):
        life = Life(**rule)
        lifecycle.pause(life.schedule, Pause("tests"))
        life.now += 150 * MINUTE
        lifecycle.resume(life.schedule, life.now, skip_missed=True)
        assert (set(life.states), life.wait) == ({"dropped"}, wait)


def test_occurrences_list_the_open_run_and_estimate_a_cadence():
    life = Life(**HOURLY)
    life.call(202)
    listed = [
        (each.due_at * 1000 - START, each.phase, each.estimated) for each in occurrences.listed(life.schedule, 2, START)
    ]
    assert listed == [(0, "accepted", False), (HOUR, "planned", True), (2 * HOUR, "planned", True)]


@pytest.mark.parametrize("rule", [HOURLY, {"cron": "@hourly"}])
class TestRepeatingRules:
    def test_nothing_leaves_long_after_the_end(self, rule):
        life = Life(**rule, endAt=rfc3339(START + HOUR))
        assert (life.claim(DAY), life.states, life.schedule.state) == (None, ["dropped"], "finished")

    def test_a_deferred_replay_holds_no_turn(self, rule):
        life = Life(**rule)
        life.call(500)
        lifecycle.replay(life.schedule, life.rows[0], life.now)
        life.call(424, retry_after="86400")
        assert (life.wait, life.call(200).turn.cause) == (HOUR, None)

    def test_a_failed_replay_costs_the_next_turn_no_retry(self, rule):
        life = Life(**rule)
        life.call(500)
        lifecycle.replay(life.schedule, life.rows[0], life.now)
        assert [life.call(503).turn.attempt for _ in range(5)] == [1, 2, 3, 1, 2]

    def test_a_clock_put_back_during_a_replay_parks_nothing(self, rule):
        life = Life(**rule)
        life.call(500)
        lifecycle.replay(life.schedule, life.rows[0], life.now)
        life.call(202)
        lifecycle.follow_clock_back(life.schedule, life.now, life.now - DAY)
        assert life.schedule.status.next_at == life.now - DAY + HOUR


def test_an_edit_keeps_a_turn_that_jitter_has_put_back():
    life = Life(cron="@hourly", jitter="PT10M")
    life.now += HOUR + 1
    wait = life.wait
    life.edit(cron="@hourly", jitter="PT10M", endAt=rfc3339(START + DAY))
    assert 0 < life.wait == wait


@pytest.mark.parametrize("ending", ["dropped", "cancelled"])
def test_only_a_success_ends_failing(ending):
    life = Life(**HOURLY, catchUp=60)
    life.call(500)
    if ending == "dropped":
        life.claim(2 * HOUR)
    else:
        life.claim_next()
        lifecycle.cancel(life.schedule, "ops", life.now)
    assert (life.states[-1], life.schedule.state, life.schedule.status.failing_since) == (ending, "failing", START)


@pytest.mark.parametrize("status", [200, 500])
def test_a_turn_that_falls_due_during_a_replay_goes_out_after_it(status):
    life = Life(cron="@hourly")
    life.call(500)
    lifecycle.replay(life.schedule, life.rows[0], life.now)
    replay = life.claim(59 * MINUTE)
    coming = occurrences.listed(life.schedule, 1, life.now + 2 * MINUTE)[-1]
    life.answer(replay, status, after=2 * MINUTE)
    assert life.claim().turn.due_at == coming.due_at * 1000 == START + 2 * HOUR
    assert "skipped" not in life.states


@pytest.mark.parametrize("jitters", [["PT30M"], ["PT1S"], [None], ["PT1S", "PT20M"]])
def test_a_turn_that_waits_out_its_jitter_goes_out_once_when_the_jitter_is_edited(jitters):
    life = Life(cron="@hourly", jitter="PT10M", catchUp=1)
    life.now += HOUR + 5 * SECOND
    assert life.wait > 0
    for jitter in jitters:
        life.edit(cron="@hourly", jitter=jitter, catchUp=1)
    assert [(life.call(200).turn.due_at - START) // HOUR for _ in range(2)] == [1, 2]
    assert life.states == ["done", "done"]


def test_a_larger_jitter_does_not_repeat_a_turn_that_has_gone_out():
    life = Life(cron="@hourly", jitter="PT1M")
    life.call(200)
    life.edit(cron="@hourly", jitter="PT50M")
    assert (life.call(200).turn.due_at - START) // HOUR == 2


def test_a_turn_owed_during_a_pause_outlives_an_edit_of_the_jitter():
    life = Life(cron="@daily")
    lifecycle.pause(life.schedule, Pause("ops"))
    life.now += 13 * HOUR
    life.edit(cron="@daily", jitter="PT1M", paused=False)
    assert (life.claim().turn.due_at - START) // HOUR == 12


def test_a_call_that_never_left_spends_no_attempt():
    life, seen = Life(**NOW), set()
    for _ in range(5):
        seen.add(((run := life.claim()).id, run.turn.attempt))
        life.end(run, outcomes.UNSENT)
    assert (seen, life.states) == ({("r1", 1)}, [])


def test_a_stale_hand_back_does_not_take_a_run_from_its_new_owner():
    life = Life(**NOW)
    run = life.claim()
    lifecycle.hand_back(life.schedule, run.id, run.turn.attempt, "an earlier owner")
    assert life.claim() is None
