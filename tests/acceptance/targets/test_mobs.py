import threading

from meerkatctl.client import Filters, Identity
from meerkatctl.core.values.durations import HOUR
from tests.support.node import ok
from tests.support.targets import aim
from tests.support.waiting import until


def test_a_mob_shares_a_flow_across_nodes(node, attach, start_node):
    other = start_node(db=node.settings.db, node="b", firing="single") if node.settings.db else node
    release = threading.Event()
    for name, to in (("reports", node), ("watcher", other)):
        attach(name, lambda run, body, name=name: release.wait(60) and name, to, flows=["triage"])
    jobs = node.load(6, routeId=None, target={"mob": "ops", "flow": "triage"})  # each claim makes it the other's turn
    until(lambda: [each.open_runs for each in node.client.sessions()] == [3, 3])
    release.set()
    assert sorted(node.rows(job, 1)[0].detail for job in jobs) == ["reports"] * 3 + ["watcher"] * 3
    assert node.rows(aim(node, {"mob": "ops", "member": "watcher"}), 1)[0].detail == "watcher"


def test_a_flow_goes_to_a_member_whose_rule_it_meets(node, attach):
    for name in ("reports", "watcher"):
        node.client.put_identity(Identity(name=name, mobs=["ops"], roles=[name]))
        attach(name, lambda run, body, name=name: name, flows=["triage"])
    roles = ["reports", "watcher"] * 3
    jobs = [aim(node, {"mob": "ops", "flow": "triage"}, role=role, at=node.moment(HOUR)) for role in roles]
    node.leap(HOUR)
    assert [node.rows(job, 1)[0].detail for job in jobs] == roles


def test_a_mobs_label_is_a_filter_and_a_tokens_bound(node, attach):
    node.client.put_identity(Identity(name="other", mobs=["ops2"]))
    aim(node, {"mob": "ops2", "flow": "triage"}, cron="@yearly")
    node.create(cron="@yearly")
    job = aim(node, {"mob": "ops", "flow": "triage"}, cron="@yearly")
    node.client.check_filters(Filters(route="mob:ops"))
    assert [view.id for view in node.client.schedules(Filters(route="mob:ops"))] == [job]
    bounded = node.http(node.mint(routes=["mob:ops"]).token)
    assert [view["id"] for view in ok(bounded.get("/api/schedules"))] == [job]
