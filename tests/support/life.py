"""One schedule, driven through the pure lifecycle with no daemon."""

from itertools import count

import msgspec

from meerkatctl.core import lifecycle, outcomes
from meerkatctl.core.lifecycle import actions
from meerkatctl.core.schedules.checks import read_schedule
from meerkatctl.core.schedules.policy import Policy
from meerkatctl.core.schedules.record import Turns
from meerkatctl.core.schedules.state import BatchPlace, Claimant
from meerkatctl.core.values import decoding
from meerkatctl.core.wire import Report
from tests.support.clock import START

POLICY = Policy()


def spec_of(**fields):
    document = msgspec.json.encode({"name": "job", "routeId": "svc"} | fields)
    return read_schedule(decoding.fields_of(document), POLICY.min_every).spec


_batch_keys = count(1000)


class Life:
    def __init__(self, schedule_id="sch_one", policy=POLICY, **fields):
        self.policy = policy
        self.now = START
        numbers = count(1)
        self._claimant = Claimant("process", "a", lambda _: f"r{next(numbers)}")
        self.schedule = actions.create(schedule_id, spec_of(**fields), None, "tests", self.now)
        self.rows = self.schedule.ended

    @property
    def states(self):
        return [row.state for row in self.rows]

    @property
    def wait(self):
        """How long until the next call, or None."""
        moment = lifecycle.next_try(self.schedule)[0]
        return None if moment is None else moment - self.now

    def claim(self, after=0):
        self.now += after
        return lifecycle.claim(self.schedule, self._claimant, self.policy, self.now)

    def claim_next(self):
        return self.claim(max(0, lifecycle.claimable_at(self.schedule) - self.now))

    def answer(self, run, status, after=0, retry_after=None, attempt=None, is_held=False):
        self.now += after
        outcome = outcomes.of_answer(outcomes.Answer(status, retry_after=retry_after), self.now)
        self.end(run, outcome, attempt, is_held)

    def end(self, run, outcome, attempt=None, is_held=False):
        lifecycle.answer(
            self.schedule, run.id, attempt or run.turn.attempt, outcome, self.policy, self.now, is_held=is_held
        )

    def call(self, status, **details):
        """Waits for the next call, and answers it."""
        self.answer(run := self.claim_next(), status, **details)
        return run

    def report(self, run, **fields):
        lifecycle.report(self.schedule, run, Report(run=run.id, **fields), self.policy, self.now)

    def crash(self, run):
        lifecycle.hand_back(self.schedule, run.id, run.turn.attempt, self._claimant.id)

    def edit(self, paused=None, **fields):
        actions.edit(self.schedule, spec_of(**fields), paused, "tests", self.now)

    def replay(self, row, key=None):
        """As the daemon replays one row: in a batch of its own."""
        lifecycle.check_ready(self.schedule)
        key = key or next(_batch_keys)
        if lifecycle.has_in_hand(self.schedule, row.due_at):
            lifecycle.hasten(self.schedule, row.due_at, row.ordinal, self.now)
            return
        is_done = any(each.state == "done" and each.due_at == row.due_at for each in self.rows)
        past, again = Turns(row.due_at, row.due_at, "undone"), f"rpl_{key}" if is_done else None
        lifecycle.replay(self.schedule, past, BatchPlace(key, 0), row.ordinal, again, self.now)
