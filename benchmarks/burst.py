"""10,000 schedules fall due at one moment."""

import time

from benchmarks import harness
from benchmarks.harness import BURST


def single_dates(sink, db=None):
    with harness.daemon(sink, db) as daemon:
        due = int(time.time()) + 4
        harness.load(daemon.client, "burst", ({"name": f"job-{n}", "at": harness.at(due)} for n in range(BURST)))
        return _recorded(daemon, harness.burst_rate(sink, due))


def _recorded(daemon, rate):
    rows = daemon.client.runs(limit=None)
    assert len(rows) == BURST and {row.state for row in rows} == {"done"}, "a run has no history row"
    return rate
