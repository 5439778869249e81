"""Postgres is 2 ms away, each way."""

from itertools import chain
from statistics import median

import psycopg

from benchmarks import burst, harness, relay


def run(sink, postgres):
    def from_afar(measure):
        with relay.distant(postgres.new_database()) as db:
            return measure(db)

    contenders = {
        "meerkatctl": lambda: from_afar(lambda db: burst.single_dates(sink, db)),
        "over 1,000 routes": lambda: from_afar(lambda db: burst.single_dates(sink, db, routes=1000)),
        "pgqueuer": lambda: from_afar(lambda db: burst.of_peer("pgqueuer", sink, db)),
    }
    ratios = [("meerkatctl", "pgqueuer"), ("over 1,000 routes", "pgqueuer")]
    yield from harness.compared(harness.in_turns(contenders), ratios)

    def lateness(db):
        with harness.daemon(sink, db) as daemon:
            return harness.lateness(sink, daemon.client, "spaced", seconds=5)

    places = {"near": lambda: lateness(postgres.new_database()), "far": lambda: from_afar(lateness)}
    near, far = (median(chain.from_iterable(rounds)) for rounds in harness.in_turns(places, 2).values())
    round_trip = from_afar(_round_trip) - _round_trip(postgres.url())
    yield "median lateness", f"{far:.1f} ms, and {near:.1f} ms on loopback"
    yield "the difference", f"{(far - near) / round_trip:.1f} round trips of {round_trip:.1f} ms"


def _round_trip(db):
    with psycopg.connect(db, autocommit=True) as connection:
        return harness.timed(lambda: connection.execute("SELECT 1"), 101)
