"""A service that remembers `Meerkat-Job-Turn`, as the manual tells it to, and has moods."""

from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass, field

from tests.support.every_turn.timings import moment_of
from tests.support.service import Service

# What it answers without doing the work. None hangs up.
_REFUSALS = {"away": 503, "busy": 429, "broken": 500, "hangs up": None, "defers": (424, {"Retry-After": "600"}, b"")}
# What the daemon hears although the work is done.
_LOST_ANSWERS = {"times out": 504, "crashes": None}
TROUBLES = (*_REFUSALS, *_LOST_ANSWERS, "accepts", "stalls")


@dataclass(frozen=True)
class Visit:
    job: str
    name: str
    due: int
    turn: str
    run: str
    attempt: int
    since: int | None
    answer: Future = field(default_factory=Future, compare=False, repr=False)


class Workshop(Service):
    """Work is a name and a due moment, so that it is the same work when a schedule has been swept and written again."""

    def __init__(self):
        super().__init__()
        self.moods, self.mood = {}, "well"  # by name, and for all other names
        self.identifiers = defaultdict(set)  # under which each piece of work was asked for
        self.worked = defaultdict(set)  # under which it was done
        self.visits, self.confirmed = [], []  # since the checks last emptied them
        self.stalled, self.accepted = {}, []

    def __exit__(self, *_):
        self.answer_the_stalled(heard=())
        super().__exit__()

    def take(self, call):
        since = call.since and moment_of(call.since)
        visit = Visit(call.job, call.path[1:], moment_of(call.due), call.turn, call.run, call.attempt, since)
        with self._lock:
            mood, work = self.moods.get(visit.name, self.mood), (visit.name, visit.due)
            self.visits.append(visit)
            self.identifiers[work].add(visit.turn)
            if mood in _REFUSALS:
                return _REFUSALS[mood]
            if mood == "accepts" and visit.turn not in self.worked[work]:
                self.accepted.append(visit)
                return 202
            self.worked[work].add(visit.turn)
            if mood in _LOST_ANSWERS:
                return _LOST_ANSWERS[mood]
            if mood == "stalls":
                self.stalled[visit.run, visit.attempt] = visit
                return lambda handler: visit.answer.result()
            self.confirmed.append(visit)
            return 200

    def finish(self, visit):
        """The daemon has taken its report that accepted work is done."""
        with self._lock:
            self.worked[visit.name, visit.due].add(visit.turn)
            self.confirmed.append(visit)

    def answer_the_stalled(self, heard):
        """It hangs up on the calls that the daemon no longer waits for."""
        with self._lock:
            stalled, self.stalled = self.stalled, {}
            for key, visit in stalled.items():
                self.confirmed += [visit] if key in heard else []
                visit.answer.set_result(200 if key in heard else None)
