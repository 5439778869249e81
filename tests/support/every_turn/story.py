"""One seed's run: steps drawn at random, the checks after each, and the recovery at the end."""

from collections import Counter
from functools import partial
from itertools import count
from random import Random

from tests.support.every_turn import checks, steps
from tests.support.every_turn.model import NOTHING, Model
from tests.support.every_turn.paging import Ledger
from tests.support.every_turn.timings import DAY, HOUR, MINUTE, SECOND, text

_STEPS = 30
_WAITS = {SECOND: 20, 31 * SECOND: 3, 2 * MINUTE: 3, 11 * MINUTE: 3, HOUR: 4, 7 * HOUR: 3, 25 * HOUR: 2}


class Story:
    def __init__(self, seed, rig):
        self.seed, self.random, self.rig, self.workshop = seed, Random(seed), rig, rig.workshop
        self.model, self.backup = Model(), None
        self.paging = Ledger(rig.pager)
        self.asked_again = Counter()  # by work. Like the service's memory, it outlives a restore
        self.names = (f"job-{number}" for number in count(1))
        self.in_flight, self.last_name = set(), None
        self._beginning, self._reports, self._told = rig.now - 60 * DAY, {}, []

    @property
    def now(self):
        return self.rig.now

    @property
    def until(self):
        return self.now + 1  # a run-now takes the next millisecond if this one has a turn

    def play(self):
        try:
            self._take_steps()
            self.take(steps.restore_the_backup)  # one that has been made is always put to use
            steps.recover(self)
            for check in checks.AT_THE_END:
                check(self)
        except Exception as failure:
            failure.add_note("\n".join([f"Seed {self.seed}, after these steps:", *self._told]))
            failure.add_note(f"Run it again with: make turns SEEDS=1 SEED={self.seed}")
            raise

    def tell(self, what):
        self._told.append(f"  {text(self.now)}  {what}")

    def report(self, since=0, until=None):
        window = max(since, self._beginning), until or self.until
        if window not in self._reports:
            self._reports[window] = self.rig.report(*window)
        return self._reports[window]

    def view(self, job):
        return self.rig.ask("GET", f"/api/schedules/{job.id}", may_refuse=[404])

    def counts(self, job, since, until):
        row = self.report().get(job.id, NOTHING)
        if row["due"] == len(job.due) and all(since <= turn <= until for turn in job.due):
            return row  # it spares a request
        return self.report(since, until).get(job.id, NOTHING)

    def kept(self, job):
        """Its row in the report on the turns that cannot have been swept."""
        return self.counts(job, self.model.kept_since, self.until)

    def take(self, step):
        """Says whether it found something to act on. Otherwise it has told nothing."""
        told = len(self._told)
        step(self)
        if has_acted := len(self._told) > told:
            self.look()
        return has_acted

    def wait(self, length):
        if length > SECOND:
            self.tell(f"{length // SECOND} s pass")
        has_woken = self.rig.leap(length)
        if has_woken or any(job.armed is not None and job.armed <= self.now for job in self.model.live()):
            self.look()

    def look(self):
        """Brings the model up to date once the daemon is at rest, and checks everything."""
        self.in_flight, self._reports = self.rig.wait_for_quiet(), {}
        self.model.note_the_time(self.now)
        for job in self.model.jobs.values():
            if not job.gone and job.may_be_swept(self.model.kept_since) and not self.view(job):
                job.gone = "swept"
            job.follow(self.now, self.report().get(job.id, NOTHING), partial(self.counts, job))
        for visit in self.workshop.confirmed:
            self.model.jobs[visit.job].done.add(visit.due)
        for check in checks.AFTER_EACH_STEP:
            check(self)
        for job in self.model.jobs.values():
            job.row, job.excuses = self.report().get(job.id, NOTHING), set()
            job.is_replayed_in_part &= bool(job.row["owed"] or job.row["open"])
        self.workshop.visits, self.workshop.confirmed = [], []

    def _take_steps(self):
        """Each seed favours some steps, which makes long runs of a few of them likelier than an even mix would."""
        weights = {step: weight * self.random.choice((0.5, 1, 1, 3)) for step, weight in steps.WEIGHTS.items()}
        opening = [steps.write, steps.upsert, steps.apply, steps.trouble]
        for _ in range(_STEPS):
            while not self.take(opening.pop() if opening else self._draw(weights)):
                pass
            self.wait(self._draw(_WAITS))

    def _draw(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]
