"""What the benchmarks share: a daemon with default settings, and ways to load and measure it."""

import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from meerkat_daemon.db import config
from meerkat_daemon.db.transaction import as_json
from meerkat_daemon.runtime import databases
from meerkat_daemon.runtime.settings import Settings
from meerkatctl.client import ApplyRequest, Route, json_body
from meerkatctl.core.schedules.state import EndedRun
from meerkatctl.core.values.moments import rfc3339
from tests.support.process import MEERKATCTL, Process, children_of
from tests.support.waiting import free_port

BURST = 10_000
ROUNDS = int(os.environ.get("ROUNDS", "3"))
SPACING = 0.05
SPACED_SECONDS = 10
NODE_PEERS = Path(__file__).parent / "node"
_AHEAD = """
import time
from meerkat_daemon.engine.clock import Clock
from meerkatctl.cli.main import main
Clock.now = lambda _: time.time_ns() // 1_000_000 + {}
main()
"""
FAR = "2199-01-01T00:00:00Z"
TURN_COLUMNS = (
    "due_at, schedule_key, first_due_at, outcome, ordinal, ended_at, runs, late, duration, turns, in_hand, is_date"
)


@contextmanager
def daemon(sink, db=None, routes=0, program=MEERKATCTL):
    """Its route `sink` leads to the sink, and so do `routes` more, from `route-0` on."""
    with TemporaryDirectory() as home, Process(Path(home), program, db=db) as process:
        if routes:
            _write_routes(process, [Route(id=f"route-{n}", upstream=sink.url) for n in range(routes)])
        process.client.put_route(Route(id="sink", upstream=sink.url))
        yield process


@contextmanager
def daemon_before_a_minute(sink):
    """A cron falls due only on a minute, so this daemon's clock is ahead. Gives that minute, and when it comes."""
    due = int(time.time()) + 10
    ahead = -due % 60
    with daemon(sink, program=[sys.executable, "-c", _AHEAD.format(ahead * 1000)]) as process:
        yield process, due + ahead, due


def databases_of(postgres):
    """By name, a function that gives the setting `db` for a new one."""
    return {"SQLite": lambda: None, "Postgres": postgres.new_database}


def in_the_store(process, work):
    """One transaction beside the daemon, for a state that would take long to reach through it."""
    with databases.connected(dialect_of(process)) as connection:
        return connection.run(work)


def dialect_of(process):
    return databases.existing(Settings(data_dir=process.settings["data_dir"], db=process.settings["db"]))


def _write_routes(process, routes):
    in_the_store(process, lambda tx: [config.put(tx, "routes", route.id, route) for route in routes])


@contextmanager
def peer(name, sink, due, db=None):
    with TemporaryDirectory() as folder:
        script = NODE_PEERS / f"{name}.js"
        program = ["node", script] if script.exists() else [sys.executable, "-m", "benchmarks.peers", name]
        command = [*program, sink.url, db or folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
            try:
                with child.stdin:
                    json.dump(due, child.stdin)
                assert child.stdout.readline(), f"{name} did not start"
                yield
            finally:
                child.kill()


@contextmanager
def redis():
    """A server that syncs each write to disk. Gives its URL."""
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--appendonly", "yes", "--appendfsync", "always"]
    with (
        TemporaryDirectory() as folder,
        subprocess.Popen(["redis-server", "--dir", folder, *options], stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            assert any("Ready to accept connections" in line for line in server.stdout), "Redis did not start"
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()


def load(client, scope, entries):
    schedules = [json_body({"routeId": "sink", "path": f"/{entry['name']}"} | entry) for entry in entries]
    client.apply(ApplyRequest(scope={"bench": scope}, schedules=schedules))


def prune(client, scope):
    client.apply(ApplyRequest(scope={"bench": scope}, schedules=[], prune=True, allow_empty=True))


def at(moment):
    return rfc3339(round(moment * 1000))


def sleep_until(moment):
    if moment < time.time():
        raise RuntimeError("loading took so long that calls fell due during it; run again on a quieter machine")
    time.sleep(moment - time.time())


def in_turns(contenders, rounds=ROUNDS):
    """Each contender's results. They take turns, so that a slow minute of the machine falls on all of them."""
    results = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            results[name].append(measure())
    return results


def compared(rates, ratios):
    """Each contender's median and range, and then each pair's ratio of medians."""
    for name, each in rates.items():
        yield name, f"{median(each):,.0f} a second ({min(each):,.0f} to {max(each):,.0f})"
    for ours, other in ratios:
        if other in rates:
            yield f"{ours} / {other}", f"{median(rates[ours]) / median(rates[other]):.2f}"


def burst_rate(sink, due, calls=BURST):
    """Calls a second, from the moment that they fell due to the last arrival. Each must have come exactly once."""
    sleep_until(due)
    sink.wait_for(calls)
    time.sleep(0.2)
    arrivals = sink.take()
    assert len(arrivals) == calls and set(Counter(each.path for each in arrivals).values()) == {1}, "a call came twice"
    assert min(each.at for each in arrivals) >= due - 0.001, "a call came early"
    return calls / (max(each.at for each in arrivals) - due)


def spaced(name, start, seconds=SPACED_SECONDS):
    """The moment at which each path is due."""
    return {f"/{name}-{n}": round(start + n * SPACING, 3) for n in range(int(seconds / SPACING))}


def lateness(sink, client, name, seconds=SPACED_SECONDS, meanwhile=None, route="sink"):
    """Of calls 50 ms apart, in milliseconds and in order. With `meanwhile`, of those due while it ran."""
    start = time.time() + 2 + seconds / 20  # time to load them
    due = spaced(name, start, seconds)
    load(client, name, ({"name": path[1:], "routeId": route, "at": at(moment)} for path, moment in due.items()))
    sleep_until(start)
    if meanwhile:
        meanwhile()
        assert time.time() < start + seconds, "the work outlasted the calls that were to measure it"
        due = {path: moment for path, moment in due.items() if moment <= time.time()}
    sleep_until(max(*due.values(), time.time()) + 1)
    found = latenesses(sink, due)
    prune(client, name)
    sink.take()
    return found


def latenesses(sink, due):
    arrived = {each.path: each.at for each in sink.take()}
    return sorted((arrived[path] - moment) * 1000 for path, moment in due.items())


def p99(ordered):
    return ordered[len(ordered) * 99 // 100]


def timed(work, times=1):
    """The median, in milliseconds."""
    lengths = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        lengths.append((time.perf_counter() - started) * 1000)
    return median(lengths)


def megabytes(pid, field="VmRSS"):
    """With its children."""
    own = int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
    return own + sum(megabytes(child, field) for child in children_of(pid))


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def fill(client, count, batch=50_000):
    """Schedules that are far from due, each with metadata of its own."""
    for start in range(0, count, batch):
        part = range(start, min(start + batch, count))
        load(
            client,
            f"stored-{start}",
            ({"name": f"stored-{n}", "at": FAR, "metadata": {"env": "prod", "n": str(n)}} for n in part),
        )


def numbers(count):
    """A table in SQL, whose column `i` counts from 1."""
    rows = f"SELECT CAST(1 AS bigint) UNION ALL SELECT i + 1 FROM n WHERE i < {count}"
    return f"(WITH RECURSIVE n (i) AS ({rows}) SELECT i FROM n) AS numbers"


def add_history(process, rows_each):
    """A turn a minute, up to now, for each of the schedules: its history row, and its entry in the record."""
    row = as_json(EndedRun(ordinal=1, state="done", detail="200 OK", due_at=0, started_at=0, ended_at=0, late=0))
    rows = f"SELECT key, i, NULL, 'done', created_at - ({rows_each} - i) * 60000, ? FROM schedule, {numbers(rows_each)}"
    turns = "SELECT ended_at, schedule_key, ended_at, 'done', ordinal, ended_at, 1, 0, 0, 1, 0, 0 FROM history"

    def add(tx):
        tx.sql(f"INSERT INTO history {rows}", row)
        tx.sql(f"INSERT INTO turn ({TURN_COLUMNS}) {turns}")

    in_the_store(process, add)
