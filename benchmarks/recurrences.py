"""10,000 calendars fall due at one moment, as cron and as rrules that began ten years ago."""

from datetime import UTC, datetime

from benchmarks import harness
from benchmarks.harness import BURST

_DAY = 86_400


def run(sink, postgres):
    contenders = {kind.__name__: lambda kind=kind: burst(sink, kind) for kind in (cron, rrule)}
    yield from harness.compared(harness.in_turns(contenders), [("rrule", "cron")])


def cron(due, number):
    return {"cron": f"{datetime.fromtimestamp(due, UTC):%M %H} * * *"}


def rrule(due, number):
    """Every one to three days, from starts that are ten years ago or more. One in four has a count."""
    interval = 1 + number % 3
    turns_so_far = (3653 + number // 3) // interval
    count, days_ago = f";COUNT={turns_so_far + 100}" if number % 4 == 0 else "", turns_so_far * interval
    return {"rrule": f"FREQ=DAILY;INTERVAL={interval}{count}", "startAt": due - days_ago * _DAY}


def burst(sink, timing):
    with harness.daemon_before_a_minute(sink) as (daemon, minute, due):
        harness.load(daemon.client, "burst", ({"name": f"job-{n}"} | timing(minute, n) for n in range(BURST)))
        return harness.burst_rate(sink, due)
