"""Small databases as each release wrote them, with what its API said of them.

At a release's commit, `python -m tests.support.releases` adds that release's folder to tests/data/releases.
"""

import json
import re
import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psycopg

from meerkat_daemon.db import mishaps, tables
from meerkat_daemon.runtime.maintenance import backup
from meerkat_daemon.schedules.queries import erasure
from meerkatctl import Session
from meerkatctl.client import (
    Alert,
    ApplyRequest,
    Context,
    Hours,
    Identity,
    ReplayRequest,
    Report,
    Retry,
    Role,
    Route,
    Tenant,
    json_body,
)
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from meerkatctl.version import __version__
from tests.support.node import Node, ok
from tests.support.postgres import Postgres, server_binaries
from tests.support.service import Service
from tests.support.waiting import until

RELEASES = Path(__file__).parents[1] / "data/releases"
SECRET = "sealed by the release"
KEYED_DRAFT = {"name": "keyed", "routeId": "svc", "cron": "@yearly", "headers": {"B": "1", "A": "2"}, "body": [1]}
LITERAL = "a-literal-credential"
LARGE_BODY = {"z": "é" * 3000, "a": [1]}
_LISTS = (
    "schedules runs routes roles tenants secrets tokens identities mobs audit settings/schedules "
    "alerts incidents trash replays runs?undone=true"
)


def answers_of(node):
    """What the API says of everything that is stored."""
    answers = {name: ok(node.root.get(f"/api/{name}")) for name in _LISTS.split()}
    ids = [view["id"] for view in answers["schedules"]]
    answers["tags"] = {job: node.root.get(f"/api/schedules/{job}").headers["ETag"] for job in ids}
    answers["coming"] = {job: ok(node.root.get(f"/api/schedules/{job}/occurrences?count=2")) for job in ids}
    answers["versions"] = {job: ok(node.root.get(f"/api/schedules/{job}/versions")) for job in ids}
    answers["keys"] = ok(node.root.get("/.well-known/jwks.json"))
    return answers


def restore(release, data_dir, db, upstream):
    """Puts a release's database in place, and returns what was recorded with it.

    Its routes then lead to `upstream`, because their recorded port may be anyone's by now.
    """
    folder = RELEASES / release
    recorded = json.loads((folder / f"{'postgres' if db else 'sqlite'}.json").read_text())
    routes = recorded["answers"]["routes"]
    [old] = {route["upstream"] for route in routes}
    for route in routes:
        route["upstream"] = upstream
    if db:
        with psycopg.connect(db) as connection:
            connection.execute((folder / "postgres.sql").read_text())
            connection.execute("UPDATE public.config SET data = replace(data, %s, %s)", (old, upstream))
    else:
        data_dir.mkdir()
        with closing(sqlite3.connect(shutil.copy(folder / "meerkat.db", data_dir))) as connection, connection:
            connection.execute("UPDATE config SET data = replace(data, ?, ?)", (old, upstream))
    return recorded


def _configure(client, service):
    client.put_role(Role(name="parent", implies=["child"]))
    client.put_tenant(Tenant(id="acme", name="Acme", hours=[Hours(days=["MON"], opens="00:00", closes="24:00")]))
    client.put_secret("key", SECRET, tenant="acme", routes=["svc"])
    client.put_route(Route(id="svc", upstream=service.url, identity="jwt", max_concurrent=7, timeout="PT1M"))
    client.set_retention_days(90)
    return client.put_identity(Identity(name="worker", mobs=["ops"])).token


def _use_every_stored_key(node, service):
    client = node.client
    answers = {"/down": (503, {}, b"down"), "/long": 202, "/later": (424, {"Retry-After": 7200}, b"not yet")}
    service.answers(lambda handler: answers.get(handler.path, 200))
    identity_token = _configure(client, service)

    def wait(length):
        node.leap(length)
        until(lambda: all(view.run_state != "calling" for view in client.schedules()))
        node.settle()

    def accept(**fields):
        job = node.create(**fields)
        until(lambda: client.get(job).run_state == "accepted")
        return job

    node.create(name="outage", path="/down", every="P1D")
    node.create(name="calendar", cron="*/10 * * * *", timezone="Europe/Paris", jitter="PT1S", overlap="allow")
    node.create(name="late", at=node.moment(-HOUR), catchUp=60, onMissingTarget="skip")
    for length in (0, 30 * SECOND, 2 * MINUTE, HOUR + SECOND):
        wait(length)
    node.create(name="deferred", path="/later", body={"z": 1, "é": [None]}, contentType="a/b", method="PUT")
    replayed = node.create(name="replayed", path="/down", description="fails", metadata={"team": "a"})
    client.run(replayed, replay_of=node.rows(replayed, 1)[0].id)
    paused = node.create(name="paused", every="PT90M", startAt=node.moment(DAY), endAt=node.moment(9 * DAY))
    client.pause(paused, note="waiting for legal", until=node.moment(2 * DAY))
    printed = accept(name="printed", path="/long")
    client.report(printed, Report(run=client.get(printed).run_id, state="done", output="3 rows\n"))
    dressed = {"path": "/long", "tenantId": "acme", "role": "parent", "headers": {"X-Key": "$key"}}
    accepted = accept(name="accepted", **dressed)
    client.report(accepted, Report(run=client.get(accepted).run_id, progress=40, detail="half"))
    client.replace(accepted, node.payload(name="accepted", every="PT1H", **dressed))
    with Session(context=Context(url=node.url, token=identity_token)) as session:
        handler = lambda run, body: run.accept() if body else "done"  # noqa: E731
        threading.Thread(target=session.serve, args=[handler], daemon=True).start()
        session.attached.wait(20)
        node.rows(node.create(name="handled", routeId=None, target={"identity": "worker"}), 1)
        accept(name="in hand", routeId=None, target={"mob": "ops", "member": "worker"}, body=1)
    client.create(KEYED_DRAFT, idempotency_key="once")
    wait(0)


def _fill_the_other_tables(node, service):
    client = node.client
    client.rotate_signing_key()
    kind = "tenant_id, destination, roles, state"
    for _ in range(4):  # changes of none, until there are enough for a heartbeat to fold
        node.sql(f"INSERT INTO tally ({kind}, change) SELECT {kind}, 0 FROM tally")
    node.live(10 * SECOND)
    paced = {"rate": "50/s", "hold_after": 900, "retry": Retry(attempts=1), "allow_get": True, "keep_answers": True}
    client.put_route(Route(id="paced", upstream=service.url, set_headers={"X-Api-Key": LITERAL}, **paced))
    client.put_alert(Alert(name="on-call", gather="PT1S", route_id="svc", path="/down"))

    edited = node.create(name="edited", cron="0 9 LW 2 *", holidays="FR", expectWithin="P400D", body=LARGE_BODY)
    client.replace(edited, node.payload(name="edited", cron="0 9 L 2 *", routeId="paced", method="GET"))
    node.create(name="large", cron="@yearly", body=LARGE_BODY)
    entries = [json_body(node.payload(name=name, cron="@yearly", body=LARGE_BODY)) for name in ("kept", "pruned")]
    for listed in (entries, entries[:1]):
        client.apply(ApplyRequest(scope={"repo": "shop"}, schedules=listed, prune=True))

    node.rows(batched := node.create(name="batched", routeId="paced", path="/down"), 1)
    client.hold_route("paced", note="upgrading")
    client.create_batch(ReplayRequest(which="undone"), schedule_id=batched)
    node.rows(node.create(name="undone", path="/down", retry={"attempts": 1}), 1)
    node.rows(purged := node.create(name="purged"), 1)
    client.delete(purged, purge=True)
    client.delete(node.create(name="expected", cron="@yearly", expectWithin="P400D"))
    node.sql("INSERT INTO dead_node VALUES ('node_dead', 'b', ?, 2, 0)", node.clock.now())
    node.live(10 * SECOND)
    until(lambda: client.status().undelivered)


def _record(folder, db, target):
    """The copy is made while the node runs, so that it has the node's row."""
    with (
        Service() as service,
        patch.object(erasure, "BATCH", 1),
        patch.object(erasure, "go_on", return_value=False),  # a purge must leave history that is still to be erased
        patch.object(mishaps, "waiting", return_value={}),  # and a delete must be yet to be told
    ):
        node = Node(folder, db=db).start()
        try:
            _use_every_stored_key(node, service)
            _fill_the_other_tables(node, service)
            empty = [name for name in map(tables.name_of, tables.ALL) if not node.sql(f"SELECT 1 FROM {name}")]
            assert not empty, f"these tables need a row: {empty}"
            recorded = {"now": node.clock.now(), "token": node.client.context.token, "answers": answers_of(node)}
            if db:
                dump = subprocess.check_output(
                    [server_binaries() / "pg_dump", "--inserts", "--no-owner", db], text=True
                )
                (target / "postgres.sql").write_text(re.sub(r"(?m)^(--.*|\\.*|)\n", "", dump))
            else:
                backup(node.settings, target / "meerkat.db")
        finally:
            node.stop()
    (target / f"{'postgres' if db else 'sqlite'}.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    (target := RELEASES / __version__).mkdir(parents=True)
    with TemporaryDirectory() as scratch, Postgres() as postgres:
        _record(Path(scratch), None, target)
        _record(Path(scratch), postgres.new_database(), target)
