"""A minute of 500 calls a second on Postgres, with an old snapshot open as under pg_dump."""

import time

import psycopg

from benchmarks import harness
from benchmarks.lateness import spread

_RATE, _SECONDS, _MEASURED = 500, 65, 5


def run(sink, postgres):
    """The seconds after the first minute count."""
    found = {}
    for name, holds_a_snapshot in (("usually", False), ("with the snapshot", True)):
        with harness.daemon(sink, db := postgres.new_database()) as daemon, psycopg.connect(db) as dump:
            start = time.time() + 15
            due = {f"/{n}": round(start + n / _RATE, 3) for n in range(_RATE * _SECONDS)}
            harness.load(
                daemon.client, "steady", ({"name": path[1:], "at": harness.at(at)} for path, at in due.items())
            )
            if holds_a_snapshot:
                dump.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                dump.execute("SELECT count(*) FROM status")
            harness.sleep_until(start)
            harness.sleep_until(start + _SECONDS)
            sink.wait_for(len(due))
            found[name] = harness.latenesses(sink, dict(list(due.items())[-_RATE * _MEASURED :]))
        yield name, spread(found[name])
    usual, held = (each[len(each) // 2] for each in found.values())
    yield "the ratio of the medians", f"{held / usual:.2f}"
