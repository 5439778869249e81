"""The report's sums, held against what the drill created and what the service saw."""

from collections import Counter, defaultdict

from meerkatctl.core.schedules.record import OUTCOMES


def by_key(report):
    """The counts of each key. The rows may be of several windows."""
    sums = defaultdict(Counter)
    for row in report:
        sums[row["key"]].update({name: row[name] for name in ("due", "runs", *OUTCOMES)})
    return sums


def of_a_report_under_way(report, jobs):
    """These single dates have fallen due, so each counts once, whatever is happening to it."""
    yield from _of_rows(report)
    sums = by_key(report)
    yield from (f"{job} counted {sums[job]['due']} times under way" for job in jobs if sums[job]["due"] != 1)


def of_the_last_report(report, dates, deleted_at, rows, witness):
    """`dates` has each single date's due moment, and `deleted_at` the second at which a schedule went to the trash."""
    yield from _of_rows(report)
    sums, seen, succeeded, history = by_key(report), defaultdict(set), defaultdict(set), defaultdict(list)
    for call in witness.calls:
        seen[call.job].add(call.turn)
        if call.run in witness.finished if call.status == 202 else call.status < 300:
            succeeded[call.job].add(call.turn)
    for row in rows:
        history[row.schedule_id].append(row)
    for job in sums.keys() | dates.keys() | seen.keys() | history.keys():
        counts = sums[job]
        if counts["due"] not in (due := _due(dates.get(job), deleted_at.get(job), history[job])):
            yield f"{job} has {counts['due']} turns due in the report, and not {max(due)}"
        if counts["due"] < len(seen[job]):
            yield f"{job} has {counts['due']} turns due in the report, and the service saw {len(seen[job])}"
        if counts["done"] > len(succeeded[job]):
            yield f"{job} has {counts['done']} done, and the service did {len(succeeded[job])} of {len(seen[job])} seen"
        unexpected = ("open", "dismissed", "unknown", *(() if job in deleted_at else ("owed",)))
        yield from (f"{job} ends with {counts[name]} {name}" for name in unexpected if counts[name])
        if job not in deleted_at:  # the list of runs leaves out the trash
            yield from _of_history(job, counts, history[job], succeeded[job])


def of_groupings(by_schedule, by_route):
    first, second = (sum(by_key(report).values(), Counter()) for report in (by_schedule, by_route))
    if first != second:
        yield f"the report has {dict(first)} by schedule, and {dict(second)} by route"


def _of_rows(report):
    for row in report:
        if sum(row[name] for name in OUTCOMES) != row["due"]:
            yield f"the report's row for {row['key']} does not add up: {row}"


def _due(date, deleted_at, rows):
    """The counts that would be right. Only its history says when a repeating schedule's turns came."""
    if date is None:
        return {len({row.turn_id for row in rows if not row.turns}) + sum(row.turns or 0 for row in rows)}
    if deleted_at is None or deleted_at > date // 1000:
        return {1}
    return {0, 1} if deleted_at == date // 1000 else {0}


def _of_history(job, counts, rows, succeeded):
    done = {row.turn_id for row in rows if row.state == "done"}
    yield from (f"{turn} of {job} is done, and the service never did it" for turn in done - succeeded)
    for name, count in {"done": len(done), "runs": sum(bool(row.run_id) for row in rows)}.items():
        if counts[name] != count:
            yield f"{job} has {counts[name]} {name} in the report, and {count} in its history"
