"""Whatever happens to a schedule, in whatever order, the promises hold."""

from collections import Counter
from contextlib import suppress

import msgspec
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from meerkatctl.core import lifecycle
from meerkatctl.core.errors import Conflict
from meerkatctl.core.schedules.identifiers import ordinal_of, row_id
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.record import Turns
from meerkatctl.core.schedules.state import TROUBLE, BatchPlace, Pause, ScheduleStatus
from meerkatctl.core.timing import rules
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND, parse_iso
from meerkatctl.core.values.moments import LATEST, rfc3339
from tests.support.clock import START
from tests.support.life import Life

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
policies = st.sampled_from(
    [
        None,
        None,
        {"attempts": 1},
        {"attempts": 6, "backoff": "PT1S", "on": ["5xx", "lost", "reported"]},
        {"within": "PT10M", "backoff": "PT20S", "on": ["lost"]},
    ]
)
specs = st.builds(
    lambda timing, catch_up, retry, expected: timing | {"catchUp": catch_up, "retry": retry, "expectWithin": expected},
    timings,
    st.sampled_from([0, 0, 45, 600]),
    policies,
    st.sampled_from([None, "PT5M"]),
)
has_calls = precondition(lambda self: self.calls)


class Machine(RuleBasedStateMachine):
    @initialize(fields=specs, has_breaker=st.booleans())
    def create(self, fields, has_breaker):
        self.life, self.calls, self.accepted = Life(policy=Policy(has_breaker=has_breaker), **fields), [], set()
        self.schedule, self.turn_ids, self.batches = self.life.schedule, {}, 0
        self.most_attempts = 0  # that any of its policies so far allowed
        self.was_rare = False

    @rule(after=st.sampled_from([0, SECOND, 31 * SECOND, MINUTE, 6 * MINUTE, HOUR, DAY]))
    def time_passes(self, after):
        others = len(self.schedule.runs)
        run = self.life.claim(after)
        if run:
            turn, catch_up = run.turn, self.schedule.spec.catch_up
            assert not self.schedule.status.pause and run.id not in self.accepted
            assert turn.leaves_at <= self.life.now and self.is_allowed(turn) and turn.deferrals <= 5
            assert [each.id for each, _ in self.calls].count(run.id) < 3
            assert self.turn_ids.setdefault(run.id, own := lifecycle.id_of(self.schedule, turn)) == own
            assert not catch_up or self.life.now <= turn.catch_up_from + catch_up * SECOND
            assert (run.id, turn.attempt) not in [(each.id, attempt) for each, attempt in self.calls]
            is_resend = len(self.schedule.runs) <= others
            assert is_resend or others < (1 if self.schedule.spec.overlap == "skip" else 10)
            self.calls.append((run, turn.attempt))
        else:
            moment = lifecycle.claimable_at(self.schedule)
            assert moment is None or moment > self.life.now, "the scheduler would spin"
        lifecycle.expire_leases(self.schedule, self.life.policy, self.life.now)
        lifecycle.run_timers(self.schedule, self.life.policy, self.life.now)
        assert (lifecycle.next_timer(self.schedule) or LATEST) > self.life.now, "the scheduler would spin"

    @has_calls
    @rule(back=st.integers(1, 3), status=st.sampled_from([200, 202, 424, 429, 500, 503]), is_held=st.booleans())
    def a_call_answers(self, back, status, is_held):
        run, attempt = self.calls[-min(back, len(self.calls))]
        is_stale, before = run not in self.schedule.runs or attempt != run.turn.attempt, repr(self.schedule)
        waiting, is_held = list(self.schedule.status.waiting), is_held and self.life.policy.has_breaker
        self.life.answer(run, status, retry_after="90" if status == 424 else None, attempt=attempt, is_held=is_held)
        for retry in [turn for turn in self.schedule.status.waiting if turn not in waiting and turn.cause == "retry"]:
            self.check_retry(retry, run, is_spared=is_held and status != 500)
        assert not is_stale or repr(self.schedule) == before
        self.accepted |= {each.id for each in self.schedule.runs if each.phase == "accepted"}

    def check_retry(self, retry, run, is_spared):
        spec, policy = self.schedule.spec, lifecycle.retry_policy(self.schedule, self.life.policy)
        assert retry.attempt == run.turn.attempt + (not is_spared) and retry.leaves_at > self.life.now
        assert lifecycle.retry_policy(self.schedule, self.life.policy).attempts > 1
        if policy.gives_way and not is_spared:
            assert not policy.within or retry.leaves_at <= retry.first_tried_at + policy.within
            if retry.requested != "replay":
                assert not spec.every or retry.leaves_at <= self.life.now + parse_iso(spec.every)
                assert not spec.has_calendar or retry.leaves_at < rules.calendar_turn_after(
                    self.schedule, self.life.now
                )

    @has_calls
    @rule()
    def the_node_stops(self):
        self.life.crash(self.calls[-1][0])

    @precondition(lambda self: self.schedule.runs)
    @rule(said=st.sampled_from([{}, {"state": "done"}, {"state": "failed"}, {"state": "failed", "retry_in": "PT2M"}]))
    def the_service_reports(self, said):
        self.accepted.add(self.schedule.runs[0].id)
        self.life.report(self.schedule.runs[0], **said)

    @rule(fields=specs)
    def a_writer_edits(self, fields):
        self.life.edit(**fields)

    @rule(action=st.sampled_from(["pause", "resume", "skip", "run", "replay", "cancel", "batch", "withdraw"]))
    def an_operator_acts(self, action):
        schedule, now = self.schedule, self.life.now
        with suppress(Conflict):
            match action:
                case "pause":
                    lifecycle.pause(schedule, Pause("ops"), now)
                case "resume" | "skip":
                    lifecycle.resume(schedule, "ops", now, skip_missed=action == "skip")
                case "run":
                    lifecycle.run_now(schedule, now)
                case "replay" if self.life.rows:
                    is_in_hand = lifecycle.has_in_hand(schedule, self.life.rows[-1].due_at)
                    self.life.replay(self.life.rows[-1], self.batches + 1)
                    self.batches += not is_in_hand
                case "batch" if lifecycle.may_replay(schedule, now):
                    self.batches += 1
                    past = Turns(self.batches, self.batches, "owed")
                    lifecycle.replay(schedule, past, BatchPlace(self.batches, 0), None, None, now)
                case "withdraw":
                    lifecycle.withdraw_batch(schedule, self.batches, now)
                case "cancel":
                    lifecycle.cancel(schedule, "ops", now)

    @invariant()
    def note_what_the_policy_allows(self):
        allowed = lifecycle.retry_policy(self.schedule, self.life.policy).attempts
        self.most_attempts = max(self.most_attempts, allowed)
        self.was_rare |= bool(self.schedule.spec.at and not self.schedule.spec.retry)
        assert all(map(self.is_allowed, self.schedule.open_turns))

    def is_allowed(self, turn):
        return turn.attempt <= self.most_attempts or self.was_rare

    @invariant()
    def a_batchs_turn_is_open_or_has_ended_once(self):
        turns = self.schedule.open_turns + [each for each in self.schedule.recorded if not each.is_in_hand]
        assert sorted(turn.batch.batch_key for turn in turns if turn.batch) == list(range(1, self.batches + 1))

    @invariant()
    def a_turn_is_in_hand_or_has_the_outcome_of_its_last_row(self):
        in_hand = [turn.due_at for turn in self.schedule.open_turns]
        assert len(set(in_hand)) == len(in_hand)
        last = {entry.due_at: entry for entry in self.schedule.recorded}
        assert {row.ordinal for row in self.life.rows} <= {entry.ordinal for entry in self.schedule.recorded}
        for due_at, entry in last.items():
            assert entry.is_in_hand == (due_at in in_hand) or due_at == self.schedule.status.next_at
            if entry.ordinal and not entry.is_in_hand:
                row = self.life.rows[entry.ordinal - 1]
                is_a_choice = "resuming" in row.detail or row.turns
                assert entry.outcome == ("undone" if row.state in TROUBLE else row.state) or is_a_choice

    @invariant()
    def a_chain_has_one_identifier(self):
        for row in self.life.rows:
            if row.cause in ("retry", "asked") and row.run_id:
                assert self.turn_ids[row.run_id] == self.turn_ids[self.life.rows[ordinal_of(row.of_run) - 1].run_id]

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
    def silence_is_flagged_or_has_a_timer(self):
        moment, status = lifecycle.silent_at(self.schedule), self.schedule.status
        if status.is_silent:
            assert moment is not None and moment <= self.life.now
        else:
            assert lifecycle.next_timer(self.schedule) == moment

    @invariant()
    def it_survives_storage(self):
        assert (
            msgspec.json.decode(msgspec.json.encode(self.schedule.status), type=ScheduleStatus) == self.schedule.status
        )


TestLifecycle = Machine.TestCase
TestLifecycle.settings = settings(max_examples=150, stateful_step_count=40)
