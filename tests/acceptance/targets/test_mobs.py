import threading

from meerkatctl.client import Identity
from meerkatctl.core.values.durations import HOUR
from tests.support.targets import aim
from tests.support.waiting import until


def test_a_mob_shares_a_flow_across_nodes(node, attach, start_node):
    other = start_node(db=node.settings.db, node="b", firing="single") if node.settings.db else node
    release = threading.Event()
    for name, to in (("reports", node), ("watcher", other)):
        attach(name, lambda run, body, name=name: release.wait(60) and name, to, flows=["triage"])
    jobs = [aim(node, {"mob": "ops", "flow": "triage"}) for _ in range(4)]
    until(lambda: [each.open_runs for each in node.client.sessions()] == [2, 2])
    release.set()
    assert sorted(node.rows(job, 1)[0].detail for job in jobs) == ["reports"] * 2 + ["watcher"] * 2
    assert node.rows(aim(node, {"mob": "ops", "member": "watcher"}), 1)[0].detail == "watcher"


def test_a_flow_goes_to_a_member_whose_rule_it_meets(node, attach):
    for name in ("reports", "watcher"):
        node.client.put_identity(Identity(name=name, mobs=["ops"], roles=[name]))
        attach(name, lambda run, body, name=name: name, flows=["triage"])
    roles = ["reports", "watcher"] * 3
    jobs = [aim(node, {"mob": "ops", "flow": "triage"}, role=role, at=node.moment(HOUR)) for role in roles]
    node.leap(HOUR)
    assert [node.rows(job, 1)[0].detail for job in jobs] == roles
