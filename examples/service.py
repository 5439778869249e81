"""A service that is safe to schedule: it verifies the caller, deduplicates, and reports on long work.

meerkatctl route add reports --upstream http://127.0.0.1:8000 --identity jwt
token=$(meerkatctl token create reports --route reports)
MEERKAT_URL=http://127.0.0.1:7070 MEERKAT_TOKEN=$token python examples/service.py 8000 &
meerkatctl schedule create report --route reports --path /build --role reporter --every 1h
"""

import os
import sqlite3
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt

from meerkatctl.client import Client, NotFound, Report, RunClosed

ROUTE, ROLE = "reports", "reporter"
keys = jwt.PyJWKClient(os.environ["MEERKAT_URL"] + "/.well-known/jwks.json")


def verified(authorization):
    token = authorization.removeprefix("Bearer ")
    return jwt.decode(token, keys.get_signing_key_from_jwt(token).key, ["ES256"], audience=ROUTE, issuer="meerkat")


def is_new(run):
    """On disk, so that a resend is recognised after a restart too."""
    with closing(sqlite3.connect("runs.db")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS run (id TEXT PRIMARY KEY)")
        return database.execute("INSERT OR IGNORE INTO run VALUES (?)", [run]).rowcount == 1


def build(schedule, run):
    print(f"building for run {run}", flush=True)
    with Client() as meerkat:
        try:
            for part in range(1, 4):
                meerkat.report(schedule, Report(run=run, progress=25 * part, detail=f"part {part} of 4"))
            meerkat.report(schedule, Report(run=run, state="done", detail="4 parts built"))
        except (RunClosed, NotFound):
            print(f"run {run} was ended, so the work stops", flush=True)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            claims = verified(self.headers.get("Authorization", ""))
        except jwt.PyJWTError as error:
            return self.answer(401, f"the token does not verify: {error}")
        if ROLE not in claims["roles"]:
            return self.answer(403, f"the role {ROLE} is needed")
        if is_new(claims["jti"]):
            threading.Thread(target=build, args=(self.headers["Meerkat-Job"], claims["jti"])).start()
        return self.answer(202, "")

    def answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
