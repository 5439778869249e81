"""Whatever happens to a schedule, in whatever order, the promises hold."""

from collections import Counter
from contextlib import suppress

import msgspec
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Conflict
from meerkatctl.core.schedules.state import Pause, ScheduleStatus, row_id
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from meerkatctl.core.values.moments import rfc3339
from tests.support.clock import START
from tests.support.life import POLICY, Life

timings = st.sampled_from(
    [
        {"every": "PT1M"},
        {"every": "PT1H", "startAt": rfc3339(START + HOUR)},
        {"cron": "* * * * *"},
        {"cron": "* * * * *", "overlap": "allow"},
        {"cron": "@hourly", "jitter": "PT5M"},
        {"at": rfc3339(START + MINUTE)},
    ]
)
specs = st.builds(lambda timing, catch_up: timing | {"catchUp": catch_up}, timings, st.sampled_from([0, 0, 45, 600]))
has_calls = precondition(lambda self: self.calls)


class Machine(RuleBasedStateMachine):
    @initialize(fields=specs)
    def create(self, fields):
        self.life, self.calls, self.accepted = Life(**fields), [], set()
        self.schedule = self.life.schedule

    @rule(after=st.sampled_from([0, SECOND, 31 * SECOND, MINUTE, 6 * MINUTE, HOUR, DAY]))
    def time_passes(self, after):
        others = len(self.schedule.runs)
        run = self.life.claim(after)
        if run:
            turn, catch_up = run.turn, self.schedule.spec.catch_up
            assert not self.schedule.status.pause and run.id not in self.accepted
            assert turn.leaves_at <= self.life.now and turn.attempt <= 3 and turn.deferrals <= 5
            assert not catch_up or self.life.now <= turn.catch_up_from + catch_up * SECOND
            assert (run.id, turn.attempt) not in [(each.id, attempt) for each, attempt in self.calls]
            is_resend = len(self.schedule.runs) <= others
            assert is_resend or others < (1 if self.schedule.spec.overlap == "skip" else 10)
            self.calls.append((run, turn.attempt))
        else:
            moment = lifecycle.claimable_at(self.schedule)
            assert moment is None or moment > self.life.now, "the scheduler would spin"
        lifecycle.expire_leases(self.schedule, POLICY, self.life.now)

    @has_calls
    @rule(back=st.integers(1, 3), status=st.sampled_from([200, 202, 424, 500, 503]))
    def a_call_answers(self, back, status):
        run, attempt = self.calls[-min(back, len(self.calls))]
        is_stale, before = run not in self.schedule.runs or attempt != run.turn.attempt, repr(self.schedule)
        self.life.answer(run, status, retry_after="90", attempt=attempt)
        assert not is_stale or repr(self.schedule) == before
        self.accepted |= {each.id for each in self.schedule.runs if each.phase == "accepted"}

    @has_calls
    @rule()
    def the_node_stops(self):
        self.life.crash(self.calls[-1][0])

    @precondition(lambda self: self.schedule.runs)
    @rule(said=st.sampled_from([{}, {"state": "done"}, {"state": "failed", "retry_in": "PT2M"}]))
    def the_service_reports(self, said):
        self.accepted.add(self.schedule.runs[0].id)
        self.life.report(self.schedule.runs[0], **said)

    @rule(fields=specs)
    def a_writer_edits(self, fields):
        self.life.edit(**fields)

    @rule(action=st.sampled_from(["pause", "resume", "skip", "run", "replay", "cancel"]))
    def an_operator_acts(self, action):
        schedule, now = self.schedule, self.life.now
        with suppress(Conflict):
            match action:
                case "pause":
                    lifecycle.pause(schedule, Pause("ops"))
                case "resume" | "skip":
                    lifecycle.resume(schedule, now, skip_missed=action == "skip")
                case "run":
                    lifecycle.run_now(schedule, now)
                case "replay" if self.life.rows:
                    lifecycle.replay(schedule, self.life.rows[-1], now)
                case "cancel":
                    lifecycle.cancel(schedule, "ops", now)

    @invariant()
    def every_run_is_open_or_has_one_row(self):
        ends = Counter([row.run_id for row in self.life.rows if row.run_id] + [run.id for run in self.schedule.runs])
        assert ends == Counter({run.id for run, _ in self.calls})

    @invariant()
    def chains_point_back_and_never_fork(self):
        earlier, followed = set(), set()
        for ordinal, row in enumerate(self.life.rows, 1):
            assert row.ordinal == ordinal and (row.of_run is None or row.of_run in earlier)
            if row.cause in ("retry", "asked"):
                assert row.of_run not in followed
                followed.add(row.of_run)
            earlier.add(row_id(self.schedule.id, ordinal))

    @invariant()
    def a_repeating_schedule_never_stalls_or_arms_before_its_start(self):
        spec, status = self.schedule.spec, self.schedule.status
        assert (
            spec.at
            or status.next_at
            or any(turn.requested != "replay" for turn in status.waiting + [run.turn for run in self.schedule.runs])
        )
        assert status.next_at is None or status.next_at >= (spec.start_at or 0)

    @invariant()
    def it_survives_storage(self):
        assert (
            msgspec.json.decode(msgspec.json.encode(self.schedule.status), type=ScheduleStatus) == self.schedule.status
        )


TestLifecycle = Machine.TestCase
TestLifecycle.settings = settings(max_examples=150, stateful_step_count=40)
