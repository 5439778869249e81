"""Small databases as each release wrote them, with what its API said of them.

At a release's commit, `python -m tests.support.releases` adds that release's folder to tests/data/releases.
"""

import json
import re
import shutil
import subprocess
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from meerkatctl import Session
from meerkatctl.client import Context, Hours, Identity, Report, Role, Route, Tenant
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from meerkatctl.version import __version__
from tests.support.node import Node, ok
from tests.support.postgres import Postgres, server_binaries
from tests.support.service import Service
from tests.support.waiting import until

RELEASES = Path(__file__).parents[1] / "data/releases"
SECRET = "sealed by the release"
KEYED_DRAFT = {"name": "keyed", "routeId": "svc", "cron": "@yearly", "headers": {"B": "1", "A": "2"}, "body": [1]}
_LISTS = "schedules runs routes roles tenants secrets tokens identities mobs audit settings/schedules"


def answers_of(node):
    """What the API says of everything that is stored."""
    answers = {name: ok(node.root.get(f"/api/{name}")) for name in _LISTS.split()}
    ids = [view["id"] for view in answers["schedules"]]
    answers["tags"] = {job: node.root.get(f"/api/schedules/{job}").headers["ETag"] for job in ids}
    answers["coming"] = {job: ok(node.root.get(f"/api/schedules/{job}/occurrences?count=2")) for job in ids}
    answers["keys"] = ok(node.root.get("/.well-known/jwks.json"))
    return answers


def restore(release, data_dir, db):
    """Puts a release's database in place, and returns what was recorded with it."""
    folder = RELEASES / release
    if db:
        with psycopg.connect(db) as connection:
            connection.execute((folder / "postgres.sql").read_text())
    else:
        data_dir.mkdir()
        shutil.copy(folder / "meerkat.db", data_dir)
    return json.loads((folder / f"{'postgres' if db else 'sqlite'}.json").read_text())


def _configure(client, service):
    client.put_role(Role(name="parent", implies=["child"]))
    client.put_tenant(Tenant(id="acme", name="Acme", hours=[Hours(days=["MON"], opens="00:00", closes="24:00")]))
    client.put_secret("key", SECRET, tenant="acme", routes=["svc"])
    client.put_route(Route(id="svc", upstream=service.url, identity="jwt", max_concurrent=7, timeout="PT1M"))
    client.set_retention_days(90)
    return client.put_identity(Identity(name="worker", mobs=["ops"])).token


def _use_every_stored_key(node, service):
    client = node.client
    answers = {"/down": 503, "/long": 202, "/later": (424, {"Retry-After": 7200}, b"not yet")}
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


def _record(folder, db, answers_file):
    with Service() as service:
        node = Node(folder, db=db).start()
        try:
            _use_every_stored_key(node, service)
            recorded = {"now": node.clock.now(), "token": node.client.context.token, "answers": answers_of(node)}
        finally:
            node.stop()
    answers_file.write_text(json.dumps(recorded, indent=1) + "\n")
    return node


if __name__ == "__main__":
    (target := RELEASES / __version__).mkdir(parents=True)
    with TemporaryDirectory() as scratch, Postgres() as postgres:
        shutil.copy(_record(Path(scratch), None, target / "sqlite.json").settings.sqlite_file, target)
        _record(Path(scratch), url := postgres.new_database(), target / "postgres.json")
        dump = subprocess.check_output([server_binaries() / "pg_dump", "--inserts", "--no-owner", url], text=True)
        (target / "postgres.sql").write_text(re.sub(r"(?m)^(--.*|\\.*|)\n", "", dump))
