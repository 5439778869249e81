import pytest

from meerkatctl.client import Backlog, FaultyRow, Hold, NodeView, Status, Undelivered
from meerkatctl.core.alerting.messages import for_a_test
from meerkatctl.core.explaining.attention import concerns

NOW = 10_000  # seconds
FIRING = NodeView(name="a", firing=True, seen_at=NOW)
OLD = [Backlog(route="svc", turns=7, oldest_due_at=NOW - 3600)]


def kinds(long_overdue=0, **fields):
    about = {"version": "", "database": "", "internal_url": "", "perimeter": "root", "counts": {}, "attached": []}
    status = Status(**about, **{"nodes": [FIRING], "overdue": 0, "faulty": []} | fields)
    return [concern.kind for concern in concerns(status, long_overdue, NOW * 1000)]


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("noNode", {"nodes": [NodeView(name="a", firing=False, seen_at=NOW)]}),
        ("stalled", {"nodes": [FIRING, NodeView(name="b", firing=False, seen_at=NOW, trouble="its disk is full")]}),
        ("undelivered", {"undelivered": [Undelivered(alert="a", text="", since=NOW, error="500")]}),
        ("incidents", {"incidents": [for_a_test("inc_1", "a", NOW)]}),
        ("breaker", {"holds": {"svc": Hold(start=0, by="breaker")}, "backlog": OLD}),
        *((kind, {kind: 1}) for kind in ("failing", "undone", "unknown", "silent")),
        ("overdue", {"long_overdue": 1}),
        ("backlog", {"holds": {"svc": Hold(start=0, by="root")}, "backlog": OLD}),
        ("setAside", {"faulty": [FaultyRow(id="sch_1", name="job", error="damaged")]}),
    ],
)
def test_each_trouble_needs_attention_by_itself(kind, fields):
    assert kinds(**fields) == [kind]


@pytest.mark.parametrize(
    "fields",
    [
        {"alerts": 0},
        {"overdue": 500},
        {"backlog": OLD},
        {"backlog": OLD, "holds": {"svc": Hold(start=0, until=NOW + 1, by="root")}},
        {"backlog": OLD, "holds": {"svc": Hold(start=NOW + 1, by="root")}},
    ],
)
def test_a_burst_or_a_planned_wait_needs_none(fields):
    assert kinds(**fields) == []
