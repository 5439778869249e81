"""A million stored schedules, beside a thousand."""

import time
from collections import defaultdict
from functools import partial
from statistics import median

import httpx

from benchmarks import harness
from benchmarks.lateness import spread
from meerkat_tui.listing import Query, load_window
from meerkatctl.client import Client, Context, Filters, Route, TokenRequest
from meerkatctl.core.values import moments
from tests.support.waiting import until

MILLION = 1_000_000


def run(sink, postgres):
    for database, new_database in harness.databases_of(postgres).items():
        for count in (1000, MILLION):
            with harness.daemon(sink, new_database()) as daemon:
                _fill(daemon, sink, count)
                daemon.stop()
                yield from ((f"{database}, {count:,} stored: {what}", figure) for what, figure in _at_rest(daemon))
                if count == MILLION:
                    yield from ((f"{database}: {what}", figure) for what, figure in _under_long_work(sink, daemon))


def _fill(daemon, sink, count):
    """Each schedule has one history row. The oldest are ten of a route of their own."""
    daemon.client.put_route(Route(id="small", upstream=sink.url))
    harness.load(daemon.client, "small", ({"name": f"{n}", "routeId": "small", "at": harness.FAR} for n in range(10)))
    harness.fill(daemon.client, count)
    harness.add_history(daemon, 1)


def _at_rest(daemon):
    client = daemon.client
    yield "start-up", f"{harness.timed(daemon.start):,.0f} ms"
    time.sleep(3)  # a daemon that has just started checks every schedule in the background
    for what, work in {
        "an exact metadata lookup": lambda: client.schedules(Filters(meta={"n": "500"})),
        "two metadata filters, the narrow one first": lambda: client.schedules(
            Filters(meta={"n": "500", "env": "prod"})
        ),
        "the wide one first": lambda: client.schedules(Filters(meta={"env": "prod", "n": "500"})),
        "the runs of a small route": lambda: client.runs(filters=Filters(route="small")),
        "the runs of a large route": lambda: client.runs(filters=Filters(route="sink")),
        "status": client.status,
        "the dashboard's first page": lambda: load_window(client, Query(), "top", 48),
    }.items():
        yield what, f"{harness.timed(work, 21):.1f} ms"
    yield from _bounded(client)
    yield from _upserts(client)
    yield "memory", f"{harness.megabytes(daemon.child.pid):.0f} MB"


def _bounded(client):
    """A team that has nearly all the schedules, one that has ten, and one that is bounded by roles too."""

    def times(**bounds):
        token = client.create_token(TokenRequest(name="team", perimeter="viewer", **bounds)).token
        with Client(Context(console_url=client.context.console_url, console_token=token)) as own:
            works = (own.status, partial(own.schedules, limit=100), own.runs)
            return [harness.timed(work, 21) for work in works]

    unbounded = times()
    for what, bounds in {
        "large": {"routes": ["s*"]},
        "small": {"routes": ["sm*"]},
        "large, with roles": {"routes": ["s*"], "roles": []},
    }.items():
        ratios = ", ".join(f"{own / whole:.1f}" for own, whole in zip(times(**bounds), unbounded, strict=True))
        yield f"status, a page of schedules and one of runs, over an unbounded token's: {what}", ratios


def _upserts(client):
    """Each key has a pair that every schedule shares. The three take turns."""
    draft, took = {"name": "cart", "routeId": "sink", "at": harness.FAR}, defaultdict(list)
    for number in range(100):
        key = {"env": "prod", "cart": str(number)}
        took["a create"].append(harness.timed(partial(client.create, draft | {"metadata": key | {"cart": "none"}})))
        for what in ("an upsert that creates", "an upsert that replaces"):
            took[what].append(harness.timed(partial(client.upsert, key, draft | {"description": what})))
    for what, times in took.items():
        yield what, f"{median(times):.1f} ms: {median(times) / median(took['a create']):.2f} of a create"


def _under_long_work(sink, daemon):
    client = daemon.client
    yield "lateness", spread(harness.lateness(sink, client, "spaced"))

    def read_everything():
        headers = {"Authorization": f"Bearer {client.context.token}"}
        with httpx.stream(
            "GET", f"{client.context.url}/api/schedules", headers=headers, timeout=120, trust_env=False
        ) as all_of_it:
            assert sum(map(len, all_of_it.iter_raw())) > 300 * MILLION

    def search():
        assert len(client.schedules(Filters(meta={"n": "~^12345.$"}))) == 10

    def forecast():
        assert sum(each.calls for each in client.forecast(within="1d")) >= MILLION

    def sweep():
        client.set_retention_days(1)
        until(lambda: client.status().counts["finished"] < 10_000, 290)

    for what, work in {
        "an unpaged list": read_everything,
        "a regular-expression filter": search,
        "a forecast": forecast,
        "a sweep": sweep,
    }.items():
        if work is forecast:
            _make_them_due_today(daemon)
        if work is sweep:
            _finish_them_last_week(daemon)
        took = []
        late = harness.lateness(
            sink, client, "meanwhile", 300, lambda work=work, took=took: took.append(harness.timed(work))
        )
        peak = harness.megabytes(daemon.child.pid, "VmHWM")
        yield f"{what} over the million", f"{took[0] / 1000:.0f} s; peak {peak:.0f} MB; calls meanwhile: {spread(late)}"


def _make_them_due_today(daemon):
    """A forecast reads only the schedules that are due within it."""
    far, soon = moments.parse(harness.FAR), int(time.time() + 12 * 3600) * 1000
    moved = f"due_at = {soon}, next_at = {soon}, data = REPLACE(data, '{far}', '{soon}')"
    daemon.stop()
    harness.in_the_store(daemon, lambda tx: tx.send(f"UPDATE status SET {moved}").changed)
    daemon.start()


def _finish_them_last_week(daemon):
    """In the database itself, since a week cannot be waited for."""
    week = 7 * 86_400_000
    finished = f"state = 'finished', due_at = NULL, next_at = NULL, retained_from = written_at - {week}"

    def finish(tx):
        tx.send(f"UPDATE status SET {finished}")
        for table in ("tally", "tally_sum"):
            tx.send(f"DELETE FROM {table}")
        kinds = "SELECT coalesce(tenant_id, ''), destination, roles, count(*) FROM schedule GROUP BY 1, 2, 3"
        tx.tally.update({(*kind, "finished"): count for *kind, count in tx.sql(kinds)})

    daemon.stop()
    harness.in_the_store(daemon, finish)
    daemon.start()
