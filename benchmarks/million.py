"""A million stored schedules, beside a thousand."""

import sqlite3
from contextlib import closing

import httpx

from benchmarks import harness
from benchmarks.lateness import spread
from meerkat_tui.listing import Query, load_window
from meerkatctl.client import Filters
from tests.support.waiting import until

MILLION = 1_000_000


def run(sink, postgres):
    for count in (1000, MILLION):
        with harness.daemon(sink) as daemon:
            harness.fill(daemon.client, count)
            daemon.stop()
            yield from ((f"{what}, {count:,} stored", figure) for what, figure in _at_rest(daemon))
            if count == MILLION:
                yield from _under_long_work(sink, daemon)


def _at_rest(daemon):
    client = daemon.client
    yield "start-up", f"{harness.timed(daemon.start):,.0f} ms"
    for what, work in {
        "an exact metadata lookup": lambda: client.schedules(Filters(meta={"n": "500"})),
        "status": client.status,
        "the dashboard's first page": lambda: load_window(client, Query(), "top", 48),
    }.items():
        yield what, f"{harness.timed(work, 51):.1f} ms"
    yield "memory", f"{harness.megabytes(daemon.child.pid):.0f} MB"


def _under_long_work(sink, daemon):
    client = daemon.client
    yield "lateness, 1,000,000 stored", spread(harness.lateness(sink, client, "spaced"))

    def read_everything():
        headers = {"Authorization": f"Bearer {client.context.token}"}
        with httpx.stream(
            "GET", f"{client.context.url}/api/schedules", headers=headers, timeout=120, trust_env=False
        ) as all_of_it:
            assert sum(map(len, all_of_it.iter_raw())) > 300 * MILLION

    def search():
        assert len(client.schedules(Filters(meta={"n": "~^12345.$"}))) == 10

    def sweep():
        client.set_retention_days(1)
        until(lambda: client.status().counts["finished"] < 10_000, 400)

    for what, work in {
        "an unpaged list": read_everything,
        "a regular-expression filter": search,
        "a sweep": sweep,
    }.items():
        if work is sweep:
            _finish_them_last_week(daemon)
        took = []
        late = harness.lateness(
            sink, client, "meanwhile", 400, lambda work=work, took=took: took.append(harness.timed(work))
        )
        peak = harness.megabytes(daemon.child.pid, "VmHWM")
        yield f"{what} over the million", f"{took[0] / 1000:.0f} s; peak {peak:.0f} MB; calls meanwhile: {spread(late)}"


def _finish_them_last_week(daemon):
    """In the file itself, since a week cannot be waited for."""
    daemon.stop()
    with closing(sqlite3.connect(daemon.settings["data_dir"] / "meerkat.db")) as database, database:
        finished = "state = 'finished', due_at = NULL, next_at = NULL, finished_at = written_at - 7 * 86400000"
        count = database.execute(f"UPDATE standing SET {finished}").rowcount
        database.execute("INSERT INTO history SELECT schedule_key, 1, NULL, 'done', finished_at, '{}' FROM standing")
        database.execute("INSERT INTO tally VALUES ('waiting', -?1), ('finished', ?1)", [count])
    daemon.start()
