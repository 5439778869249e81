"""The promises, held against the service's record and the daemon's history."""

import time
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.drill.witness import FRAGILE

RATE = 20  # calls a second, on the route that has one
SLOTS = 2  # of each node, on the routes that take bursts
_ATTEMPTS = 3
_PROTECTED = (*FRAGILE, "/broken")
_IN_FLIGHT = 2  # seconds for which a call that had left before a pause or a delete may still arrive


class Silence(NamedTuple):
    """These schedules were paused or deleted for this time."""

    jobs: set
    since: float
    until: float


def violations(acknowledged, deleted, restored, silences, schedules, rows, witness):
    stored = {view.id: view for view in schedules}
    yield from (f"{job} was acknowledged and has vanished" for job in acknowledged - stored.keys())
    yield from _of_outcomes(stored, rows)
    yield from (f"{job} was deleted and is back" for job in deleted & stored.keys())
    yield from _of_calls(stored, rows, witness, deleted | restored)
    yield from of_attempts(rows, witness.calls, deleted | restored)
    yield from of_identifiers(witness.calls)
    for jobs, since, until in silences:
        late = (call for call in witness.calls if call.job in jobs and since + _IN_FLIGHT < call.at < until)
        yield from (f"run {call.run} left after a pause or a delete" for call in late)


def of_protected_turns(schedules, rows, calls):
    """The service does a turn's work once however often it is sent, so it counts the identifiers that it did."""
    done = defaultdict(set)
    for call in calls:
        done[call.job].update([call.turn] if call.status < 300 else [])
    recorded = Counter(row.schedule_id for row in rows if row.state == "done")
    for view in (view for view in schedules if view.path in _PROTECTED):
        if (len(done[view.id]), recorded[view.id]) != (1, 1):
            yield f"{view.id} on {view.path} was done {len(done[view.id])} times, and recorded so {recorded[view.id]}"


def of_identifiers(calls):
    """The drill asks for no work to be done again, so a replay keeps the identifier too."""
    sent = {(call.job, call.due, call.turn) for call in calls}
    for turn, count in Counter((job, due) for job, due, _ in sent).items():
        if count > 1:
            yield f"the turn {turn} was sent under {count} identifiers"
    yield from (f"{name} names {count} turns" for name, count in Counter(each[2] for each in sent).items() if count > 1)


def of_attempts(rows, calls, trashed):
    """A delete hands back a call that was claimed ahead and may have left, so that attempt can come twice."""
    by_id, spare, sent = {row.id: row for row in rows}, Counter(), defaultdict(list)
    for row in rows:
        first = by_id[row.of_run].attempt + 1 if row.cause == "retry" else 1
        spare[row.turn_id] += row.attempt > first  # it was resent, and its first claim was free if it was made ahead
    for call in calls:
        if call.path not in _PROTECTED and call.job not in trashed:
            sent[call.turn].append(call.attempt)
    for turn, attempts in sent.items():
        if max(attempts) > _ATTEMPTS + spare[turn] or len(set(attempts)) < len(attempts):
            yield f"the turn {turn} was sent with the attempts {attempts}"


def of_hurried_turns(dates, deaths, rows, calls):
    """These `dates` have too short a catchUp for a resend. A node that dies may lose only what fills its slots."""
    called, lost = {call.job for call in calls}, Counter()
    for row in rows:
        if row.state == "lost" and row.schedule_id in dates and row.schedule_id not in called:
            claimed_at = (dates[row.schedule_id] + row.late_ms) / 1000
            lost[row.node, min((at for at in deaths[row.node] if at >= claimed_at), default=None)] += 1
    for (node, died_at), count in lost.items():
        if count > (SLOTS if died_at else 0):
            fate = f"died at {time.ctime(died_at)}" if died_at else "did not die"
            yield f"{count} turns were lost without a call by node {node}, which {fate}"


def of_restores(restores, nodes, rows, calls):
    """Each is the schedules of one delete. It may cancel only the calls that had a slot; the others stay owed."""
    uncalled = {row.schedule_id for row in rows if row.state == "cancelled"} - {call.job for call in calls}
    for jobs in restores:
        if (count := len(jobs & uncalled)) > SLOTS * nodes:
            yield f"{count} of {len(jobs)} restored turns were cancelled without a call"


def of_admission(holds, calls, stalls):
    for since, until in holds:
        late = (call for call in calls if call.path == "/burst" and since + _IN_FLIGHT < call.at < until)
        yield from (f"run {call.run} left while its route was held" for call in late)
    # A call can be slow to arrive, so two seconds may see the calls of three.
    paced = [call.at for call in calls if call.path == "/paced"]
    for first, last in zip(paced, paced[3 * RATE :], strict=False):
        if last - first < 2 and last - (sent := _earliest_arrival(first, stalls)) < 2:
            yield f"the paced route got {3 * RATE + 1} calls in {last - sent:.2f} s, up to {time.ctime(last)}"
            break


def of_paced_starts(schedules, rows):
    """By the daemon's own history, which no stall of the witness blurs."""
    paced = {view.id for view in schedules if view.path == "/paced"}
    starts = Counter(row.started_at for row in rows if row.schedule_id in paced)
    yield from (f"{count} paced runs started at {time.ctime(at)}" for at, count in starts.items() if count > RATE)


def _earliest_arrival(noted_at, stalls):
    """After a stall, the witness may need as long again to note the calls that came during it."""
    for since, until in reversed(stalls):
        if since < noted_at < until + (until - since):
            noted_at = since
    return noted_at


def _of_outcomes(stored, rows):
    followed = Counter(row.of_run for row in rows if row.cause in ("retry", "replay"))
    yield from (f"{row} was retried or replayed {times} times" for row, times in followed.items() if times > 1)
    last = Counter((row.schedule_id, row.turn_id) for row in rows if row.id not in followed and row.turns is None)
    # There, a run by hand takes the place of a retry, and does not name the row that it follows.
    last -= Counter((row.schedule_id, row.turn_id) for row in rows if (row.cause, row.route_id) == ("manual", "spared"))
    yield from (f"the turn {turn} has {ends} last outcomes" for turn, ends in last.items() if ends > 1)
    ended = {job for job, _ in last}
    yield from (f"{job} is {view.state}, with no last outcome" for job, view in stored.items() if job not in ended)
    by_id = {row.id: row for row in rows}
    for row in rows:
        if row.of_run and by_id[row.of_run].state != "failed" and stored[row.schedule_id].route_id != "patient":
            yield f"{row.id} is a new run after one that ended as {by_id[row.of_run].state}"


def _of_calls(stored, rows, witness, trashed):
    by_run = defaultdict(list)
    for row in rows:
        by_run[row.run_id].append(row)
    answers = {(call.run, call.attempt): call.status for call in witness.calls}
    for call in witness.calls:
        if any(row.turn_id != call.turn for row in by_run[call.run]):
            yield f"run {call.run} was sent under another turn's identifier than its row has"
        if call.at * 1000 < call.due:
            yield f"run {call.run} left early"
        if len(by_run[call.run]) not in ((0, 1) if call.job in trashed else (1,)):
            yield f"run {call.run} has {len(by_run[call.run])} history rows, so a resend lost its identifier or its end"
        if call.attempt > witness.accepted_at_attempt.get(call.run, call.attempt):
            yield f"run {call.run} was sent again after it was accepted"
    for row in rows:
        if (
            row.state == "done"
            and row.status not in (None, 202)
            and answers.get((row.run_id, row.attempt)) != row.status
        ):
            yield f"{row.id} was closed by an answer that was not its attempt's"
        if row.state == "lost" and row.attempt < _ATTEMPTS and not stored[row.schedule_id].catch_up:
            yield f"{row.id} was lost with attempts left: {row.detail}"
