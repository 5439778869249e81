import pytest

from meerkatctl.client import Conflict, Identity, NotFound
from tests.support.node import ok
from tests.support.targets import REPORTS, aim
from tests.support.waiting import until


def test_role_rules_and_what_tokens_reach(node, attach, tokens):
    node.client.put_identity(Identity(name="reports", roles=["reporter"]))
    session = attach("reports", lambda run, body: run.accept())
    assert "wants the role reporter" in node.rows(aim(node, REPORTS), 1)[0].detail
    job = aim(node, {"session": session.id}, role="reporter")
    until(lambda: node.client.get(job).run_state == "accepted")
    report, stranger = {"run": node.client.get(job).run_id, "state": "done"}, node.http(tokens["watcher"])
    ok(stranger.patch(f"/api/schedules/{job}/run", json=report), 404)
    ok(stranger.post("/api/sessions", json={"identity": "reports"}), 403)
    ok(stranger.post("/api/sessions", json={"resume": session.id}), 404)
    ok(stranger.delete(f"/api/sessions/{session.id}"), 404)
    ok(node.http(tokens["reports"]).patch(f"/api/schedules/{job}/run", json=report), 204)
    bounded = node.http(node.mint(routes=["identity:reports", "mob:ops"]).token)
    for target, status in [
        ({"mob": "ops", "flow": "f"}, 201),
        ({"mob": "ops", "helper": "etl"}, 403),
        ({"identity": "watcher"}, 403),
    ]:
        ok(bounded.post("/api/schedules", json=node.payload(routeId=None, target=target)), status)
    aim(node, {"runnable": "out-of-reach"})
    assert len(ok(bounded.get("/api/schedules"))) == 3
    with pytest.raises(Conflict, match="2 schedules"):
        node.client.delete_identity("reports")
    node.client.delete_identity("watcher")
    ok(stranger.post("/api/sessions"), 401)
    with pytest.raises(NotFound):
        node.client.delete_identity("watcher")
