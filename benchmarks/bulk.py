"""How late calls are on SQLite, whose one writer they share, during large changes; and what a run costs on disk."""

from functools import partial

from benchmarks import burst, harness
from benchmarks.harness import BURST, FAR
from meerkat_daemon.db.dialects.base import Purpose
from meerkat_daemon.runtime import databases
from meerkatctl.client import Filters
from tests.support.waiting import until

_MONTH = 30 * 24 * 60 - 60  # rows, at one a minute


def run(sink, postgres):
    def latest_call(daemon, work):
        took = []
        late = harness.lateness(sink, daemon.client, "meanwhile", 60, lambda: took.append(harness.timed(work)))
        return f"{took[0] / 1000:.1f} s; the latest call meanwhile was {late[-1]:.0f} ms late"

    def apply(daemon, count, **fields):
        entries = [{"name": f"job-{n}", "at": FAR} | fields for n in range(count)]
        return latest_call(daemon, partial(harness.load, daemon.client, "bulk", entries))

    for _ in range(harness.ROUNDS):
        with harness.daemon(sink) as daemon:
            yield f"an apply of {BURST:,} new", apply(daemon, BURST)
            yield f"an apply of {BURST:,} with another time", apply(daemon, BURST, at="2198-01-01T00:00:00Z")
            yield f"a prune of {BURST:,}", latest_call(daemon, partial(harness.prune, daemon.client, "bulk"))
            yield f"an apply that restores {BURST:,}", apply(daemon, BURST, at="2198-01-01T00:00:00Z")
    with harness.daemon(sink) as daemon:
        yield f"an apply of {10 * BURST:,} new", apply(daemon, 10 * BURST)
    with harness.daemon(sink) as daemon:
        harness.load(daemon.client, "old", ({"name": f"old-{n}", "at": FAR} for n in range(20)))
        harness.add_history(daemon, _MONTH)

        def delete():
            for view in daemon.client.schedules(Filters(meta={"bench": "old"})):
                daemon.client.delete(view.id, purge=True)
            until(lambda: not _read(daemon, "SELECT count(*) FROM erasure"), 55)

        yield "purging 20 schedules with a month of history each", latest_call(daemon, delete)
    for database, new_database in harness.databases_of(postgres).items():
        with harness.daemon(sink, new_database()) as daemon:
            burst.rate_on(daemon, sink)
            yield f"on {database}", _sizes(daemon)


def _read(daemon, query):
    with databases.connected(harness.dialect_of(daemon), Purpose.READ) as connection:
        return connection.run(lambda tx: tx.sql(query))[0][0]


def _sizes(daemon):
    """With their indexes."""
    if daemon.settings["db"]:
        size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE relname IN ({})"
    else:
        size = "SELECT sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) WHERE tbl_name IN ({})"
    tables = "'history', 'turn'", "'schedule', 'metadata', 'status', 'audit'"
    run, schedule = (_read(daemon, size.format(names)) / BURST for names in tables)
    return f"a run takes {run:.0f} bytes, and a small schedule {schedule:.0f}"
