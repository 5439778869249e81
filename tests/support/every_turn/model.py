"""Which turns are due, from the commands and the clock.

It knows nothing of retries, so it asks the report whether a turn is still under way: a cadence counts from the end of
that, and a run-now is that turn. The moments are its own.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from tests.support.every_turn.timings import DAY, Cadence, Calendar, Date

OUTCOMES = ("owed", "open", "done", "undone", "skipped", "cancelled", "dismissed", "unknown")
NOTHING = dict.fromkeys(("due", "runs", *OUTCOMES), 0)


def _nothing(since, until):
    """Spares a request where the whole row shows that nothing is under way."""
    return NOTHING


class Spec(NamedTuple):
    timing: Date | Cadence | Calendar
    catch_up: int = 0  # seconds
    at_most_once: bool = False
    cumulative: bool = False  # for all of a job's life


@dataclass
class Job:
    id: str
    name: str
    owner: str | None  # "key" or "scope"
    spec: Spec
    delay: int | None = None  # of the `in` by which a manifest gives its date
    versions: dict[int, Spec] = field(default_factory=dict)
    is_paused: bool = False
    gone: str | None = None  # "deleted", "pruned" or "swept"

    due: set[int] = field(default_factory=set)
    done: set[int] = field(default_factory=set)  # the service has told the daemon so
    since: dict[int, int] = field(default_factory=dict)  # where each turn's window began when it was first called
    created_at: int = 0
    armed: int | None = None  # the rule's next turn
    untaken: list[int] = field(default_factory=list)  # due by the rule, and never tried
    in_hand: dict[int, int] = field(default_factory=dict)  # its own turns that are under way, and their runs so far
    interrupted: set[int] = field(default_factory=set)  # those of them that an edit has just met
    backfilled: set[int] = field(default_factory=set)  # due only because a batch asks, and never tried
    may_be_withdrawn: bool = False  # what is backfilled
    latest: int | None = None  # the turn that was taken last
    last_end: int | None = None
    place: int = 0  # how far a calendar has come
    has_fired: bool = False
    is_in_doubt: bool = False  # a turn with an outcome may be under way again, which the report need not show

    row: dict[str, int] = field(default_factory=NOTHING.copy)  # in the last report that passed the checks
    excuses: set[str] = field(default_factory=set)  # outcomes that a rule or a person has given cause for since
    is_replayed_in_part: bool = False  # a batch owes the latest turn of a row, and will skip the others
    _followed: tuple = ()  # while this and the row stay the same, there is nothing to ask

    def has(self, kind):
        return isinstance(self.spec.timing, kind)

    def may_be_swept(self, kept_since):
        return self.has(Date) and self.owner != "scope" and self.latest is not None and self.latest < kept_since

    def arm(self, now):
        timing, self.place = self.spec.timing, now
        if self.has(Date):
            self.armed = timing.at
            self.is_in_doubt |= timing.at in self.due
        else:
            self.armed = timing.after(now) if self.has(Calendar) else None

    def edit(self, spec, now):
        self._fall_due(now)  # an apply may have just taken it out of the trash
        old, new, self.spec = self.spec.timing, spec.timing, spec
        if old == new:
            return
        self.delay = None
        if isinstance(old, Calendar) and self.has(Calendar) and old.in_zone(new.zone) == new:
            self.due -= set(self.untaken)  # they are owed at the same local times of the new zone
            self.place = old.same_place(self.place, new.zone)
            if not self.has_fired:
                self.place = min(self.place, now)
            self.armed = new.after(self.place)
        else:
            self.has_fired |= bool(self.untaken)
            self.excuses.add("skipped")
            self.interrupted = set(self.in_hand)
            self.arm(now)
        self.untaken = []

    def run_now(self, now, *, is_new, is_in_doubt):
        self.is_in_doubt |= is_in_doubt and not is_new
        if is_new:
            self.untaken.append(now + 1 if now in self.due else now)
            self.due.add(self.untaken[-1])
            self._take(len(self.untaken), moves_on=False)
        elif not self.in_hand and self.untaken:
            self._take(len(self.untaken))
        elif not (self.in_hand or is_in_doubt):
            self.in_hand[self.latest] = None
        if not self.has(Calendar) and (is_new or self.in_hand):
            self.armed = None

    def backfill(self, moments):
        self.backfilled |= set(moments) - self.due
        self.due |= set(moments)

    def follow(self, now, row, counts):
        """Catches up with the clock. `row` is its row in the report, and `counts(since, until)` a part of that."""
        self._fall_due(now)
        if (row, self._under_way()) == (self.row, self._followed) and not self.interrupted:
            return
        self._follow_backfills(counts)
        while True:
            self._fall_due(now)
            self._see_what_was_taken(counts if row["owed"] else _nothing)
            self._see_what_has_ended(now, counts if row["owed"] or row["open"] else _nothing)
            if self.has(Cadence) and not (self.armed or self.untaken or self.in_hand):
                self.armed = max(now, self.last_end + self.spec.timing.every) if self.last_end else now
            if self.gone or self.armed is None or self.armed > now:
                break
        self._followed = self._under_way()

    def _under_way(self):
        return self.spec, self.armed, len(self.due), [*self.untaken], [*self.in_hand], self.may_be_withdrawn

    def _fall_due(self, now):
        while not self.gone and self.armed is not None and self.armed <= now:
            self.due.add(self.armed)
            self.backfilled.discard(self.armed)
            self.untaken.append(self.armed)
            self.armed = self.spec.timing.after(self.armed) if self.has(Calendar) else None

    def _see_what_was_taken(self, counts):
        """Turns are taken in order, so what is left is the end of the list."""
        while self.untaken:
            row = counts(self.untaken[0], self.untaken[-1])
            length = len(self.untaken)
            if row["due"] > length:  # turns of another zone lie among them
                row, length = counts(self.untaken[0], self.untaken[0]), 1
            if row["owed"] == length and not row["runs"]:
                return
            self._take(max(length - row["owed"], 1))

    def _take(self, number, moves_on=True):
        self.latest, self.untaken = self.untaken[number - 1], self.untaken[number:]
        self.in_hand[self.latest], self.has_fired = 0, True
        if moves_on:
            self.place = self.latest

    def _see_what_has_ended(self, now, counts):
        for turn, runs in list(self.in_hand.items()):
            row = counts(turn, turn)
            is_over, has_run = not (row["owed"] or row["open"]), runs is not None and row["runs"] > runs
            if has_run or (is_over and turn not in self.interrupted):  # an edit ends a turn as of its last try
                self.last_end = now
            self.in_hand[turn] = row["runs"]
            self.excuses |= {"skipped"} if self.has(Calendar) else set()  # overlap
            if is_over:
                del self.in_hand[turn]
        self.interrupted = set()

    def _follow_backfills(self, counts):
        for turn in sorted(self.backfilled):
            row = counts(turn, turn)
            if not row["due"] and self.may_be_withdrawn:
                self.due.remove(turn)
                self.backfilled.remove(turn)
            elif row["runs"] or not row["owed"]:
                self.has_fired |= not row["open"]
                self.backfilled -= set() if row["open"] else {turn}
        self.may_be_withdrawn &= bool(self.backfilled)


@dataclass
class Model:
    """All that a backup holds, so a restore puts a copy of it back."""

    jobs: dict[str, Job] = field(default_factory=dict)
    retention_days: int = 30
    kept_since: int = 0  # a turn before this may have been swept
    restored_at: int | None = None
    is_held: bool = False
    network: str = "up"

    def add(self, job, now):
        self.jobs[job.id], job.versions[1] = job, job.spec
        job.created_at = now
        job.arm(now)

    def live(self):
        return [job for job in self.jobs.values() if not job.gone]

    def note_the_time(self, now):
        self.kept_since = max(self.kept_since, now - self.retention_days * DAY)
