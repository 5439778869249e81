"""Asking a daemon what became of turns."""

from meerkatctl.core.schedules.record import OUTCOMES
from tests.support.node import ok
from tests.support.waiting import until


def report(node, http=None, **params):
    return ok((http or node.root).get("/api/report", params={"since": "2020-01-01T00:00:00Z"} | params))


def sums(node, http=None, **params):
    """The report's counts that are not 0, by key."""
    rows = report(node, http, **params)
    assert all(row["due"] == sum(row[outcome] for outcome in OUTCOMES) for row in rows)
    return {row["key"]: {outcome: row[outcome] for outcome in OUTCOMES if row[outcome]} for row in rows}


def outcomes(node, job):
    return sums(node, schedule=job).get(job, {})


def replay(node, which="undone", **fields):
    return ok(node.root.post("/api/replays", params={"all": "true"}, json={"which": which} | fields), 202)


def replayed(node, which="undone", **fields):
    """Waits for the batch to end, and gives how many turns it had."""
    batch = replay(node, which, **fields)
    until(lambda: not node.client.batch(batch["id"]).waiting)
    node.settle()
    return batch["total"]


def dismiss(node, http=None, **fields):
    params = {} if "rows" in fields else {"all": "true"}
    return ok((http or node.root).post("/api/runs/dismiss", params=params, json=fields))["total"]
