import pytest

from meerkatctl.client import Conflict, Identity, NotFound
from tests.support.node import ok
from tests.support.targets import REPORTS, aim
from tests.support.waiting import until


@pytest.fixture
def session(node, attach):
    """It wants the role `reporter`, and accepts every run."""
    node.client.put_identity(Identity(name="reports", roles=["reporter"]))
    return attach("reports", lambda run, body: run.accept())


@pytest.fixture
def stranger(node, tokens):
    return node.http(tokens["watcher"])


def test_an_identitys_role_rule_turns_a_run_away(node, session):
    assert "wants the role reporter" in node.rows(aim(node, REPORTS), 1)[0].detail


def test_only_the_identity_that_holds_a_run_may_report_on_it(node, session, stranger, tokens):
    job = aim(node, {"session": session.id}, role="reporter")
    until(lambda: node.client.get(job).run_state == "accepted")
    report = {"run": node.client.get(job).run_id, "state": "done"}
    ok(stranger.patch(f"/api/schedules/{job}/run", json=report), 404)
    ok(node.http(tokens["reports"]).patch(f"/api/schedules/{job}/run", json=report), 204)


def test_a_token_cannot_attach_as_another_identity(stranger):
    ok(stranger.post("/api/sessions", json={"identity": "reports"}), 403)


def test_a_token_can_neither_resume_nor_end_anothers_session(session, stranger):
    ok(stranger.post("/api/sessions", json={"resume": session.id}), 404)
    ok(stranger.delete(f"/api/sessions/{session.id}"), 404)


def test_a_bounded_token_writes_only_to_its_targets(node, tokens):
    bounded = node.http(node.mint(routes=["identity:reports", "mob:ops"]).token)
    for target, status in [
        ({"mob": "ops", "flow": "f"}, 201),
        ({"mob": "ops", "helper": "etl"}, 403),
        ({"identity": "watcher"}, 403),
    ]:
        ok(bounded.post("/api/schedules", json=node.payload(routeId=None, target=target)), status)


def test_a_bounded_token_lists_only_schedules_of_its_targets(node, session):
    for target in (REPORTS, {"session": session.id}, {"mob": "ops", "flow": "f"}, {"runnable": "out-of-reach"}):
        aim(node, target)
    bounded = node.http(node.mint(routes=["identity:reports", "mob:ops"]).token)
    assert len(ok(bounded.get("/api/schedules"))) == 3


def test_an_identity_that_schedules_aim_at_cannot_be_deleted(node, session):
    aim(node, REPORTS), aim(node, {"session": session.id})
    with pytest.raises(Conflict, match="2 schedules"):
        node.client.delete_identity("reports")


def test_a_deleted_identity_is_gone_with_its_token(node, stranger):
    node.client.delete_identity("watcher")
    ok(stranger.post("/api/sessions"), 401)
    with pytest.raises(NotFound):
        node.client.delete_identity("watcher")
