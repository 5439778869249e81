"""A report over a million turns of a week: of 10,000 schedules, and of a million single dates."""

import time
from functools import partial

import httpx
import psycopg

from benchmarks import harness
from meerkat_daemon.db import tables
from tests.support.waiting import until

_TURNS, _EACH, _GROUPS = 1_000_000, 100, 20
_WEEK = 7 * 86_400_000
_FIRST_KEY = 10_000_000  # of the copies, far above those that Postgres gives out


def run(sink, postgres):
    cases = (
        (f"{_TURNS // _EACH:,} schedules", _add_repeating, ("route", "meta.team", "hour", "schedule")),
        (f"{_TURNS:,} dates", _add_dates, ("route",)),
    )
    for database, new_database in harness.databases_of(postgres).items():
        for name, add, groupings in cases:
            with harness.daemon(sink, new_database(), routes=_GROUPS) as daemon:
                since = (int(time.time()) - 3600) * 1000 - _WEEK
                add(daemon, since)
                harness.load(daemon.client, "trashed", [{"name": "trashed", "at": harness.FAR}])
                harness.prune(daemon.client, "trashed")  # an empty trash would spare the first report some work
                if daemon.settings["db"]:  # as autovacuum would have, during the week
                    with psycopg.connect(daemon.settings["db"], autocommit=True) as connection:
                        connection.execute("VACUUM ANALYZE")
                daemon.stop()  # so that the memory which the load took is not counted
                daemon.start()
                for by in groupings:
                    yield f"{database}, {name}, by {by}", _measure(sink, daemon, since, by)


def _measure(sink, daemon, since, by):
    context, answers, took = daemon.client.context, [], []
    ask = partial(
        httpx.get,
        f"{context.url}/api/report",
        params={"since": harness.at(since / 1000), "until": harness.at((since + _WEEK) / 1000), "by": by},
        headers={"Authorization": f"Bearer {context.token}"},
        timeout=60,
        trust_env=False,
    )
    late = harness.lateness(
        sink, daemon.client, f"meanwhile-{by}", 60, lambda: took.append(harness.timed(lambda: answers.append(ask())))
    )
    assert sum(row["due"] for row in answers[0].raise_for_status().json()) == _TURNS
    peak = harness.megabytes(daemon.child.pid, "VmHWM")
    return f"{took[0] / 1000:.1f} s; peak {peak:.0f} MB; the latest call meanwhile was {late[-1]:.0f} ms late"


def _add_repeating(daemon, since):
    timing = {"every": "PT1H", "startAt": harness.FAR}
    entries = (
        {"name": f"job-{n}", "routeId": f"route-{n % _GROUPS}", "metadata": {"team": f"team-{n // 7 % _GROUPS}"}}
        for n in range(_TURNS // _EACH)
    )
    harness.load(daemon.client, "repeating", (entry | timing for entry in entries))
    due_at = f"{since} + (i - 1) * {_WEEK // _EACH} + key"
    turns = _turns("key", due_at, f"schedule, {harness.numbers(_EACH)}", is_date=False)
    harness.in_the_store(daemon, lambda tx: tx.sql(turns))


def _add_dates(daemon, since):
    """They are copies of one that has run."""
    harness.load(daemon.client, "dates", [{"name": "model", "at": harness.at(time.time())}])
    until(lambda: daemon.client.status().counts["finished"])
    numbers, key, route = harness.numbers(_TURNS), f"{_FIRST_KEY} + i", f"'route-' || {_rest('i', _GROUPS)}"

    def copies(model, **changed):
        table, names = tables.name_of(model), [name for name, _ in tables.columns_of(model)]
        values = ", ".join(changed.get(name, name) for name in names)
        return f"INSERT INTO {table} ({', '.join(names)}) SELECT {values} FROM {table}, {numbers}"

    def add(tx):
        tx.sql(copies(tables.Schedules, key=key, id="'sch_' || i", destination=route))
        tx.sql(copies(tables.Statuses, schedule_key=key, destination=route))
        tx.sql(_turns(key, f"{since} + i * {_WEEK // _TURNS}", numbers, is_date=True))
        for number in range(_GROUPS):
            tx.tally["", f"route-{number}", "", "finished"] += _TURNS // _GROUPS

    daemon.stop()  # SQLite's one writer is taken for long
    harness.in_the_store(daemon, add)
    daemon.start()


def _turns(key, due_at, source, is_date):
    """One in fifty is undone. The lengths vary, since a report holds each length that it has seen."""
    mixed = f"({key} + i * 7919)"
    return f"""
        INSERT INTO turn ({harness.TURN_COLUMNS})
        SELECT {due_at}, {key}, {due_at}, CASE WHEN {_rest(mixed, 50)} = 0 THEN 'undone' ELSE 'done' END,
            i, {due_at} + 1000, 1, {_rest(mixed, 211)}, {_rest(mixed, 4999)}, 1, 0, {int(is_date)}
        FROM {source} ORDER BY 1
    """


def _rest(number, divisor):
    """Postgres's driver would take a percent sign for a placeholder."""
    return f"({number} - {number} / {divisor} * {divisor})"
