from itertools import permutations

from meerkat_daemon.store import narrowing
from meerkat_daemon.store.tables import Schedule
from meerkatctl.client import ApplyRequest, Filters, json_body


def test_the_filter_with_the_fewest_matches_leads(node):
    entries = [node.payload(name=str(n), cron="@yearly", metadata={"half": str(n % 2)}) for n in range(300)]
    node.client.apply(ApplyRequest(scope={"all": "yes"}, schedules=[*map(json_body, entries)]))
    everything, half = narrowing.by_metadata("all", "yes"), narrowing.by_metadata("half", "1")
    for given in permutations([everything, half, narrowing.by_column(Schedule.destination, ["svc"])]):
        assert (
            node.wait_for(node.daemon.store.read(lambda tx, given=given: narrowing.narrowest_first(tx, given)))[0]
            is half
        )


def test_runs_are_the_same_whether_schedules_or_history_lead(node, monkeypatch):
    for number in range(6):
        node.rows(node.create(metadata={"odd": str(number % 2), "all": "yes"}), 1)
        node.leap(1000)
    wanted = Filters(route="svc", meta={"all": "yes", "odd": "1"})
    from_schedules = node.client.runs(filters=wanted)
    monkeypatch.setattr("meerkat_daemon.store.history._FEW", 1)
    assert node.client.runs(filters=wanted) == from_schedules == node.client.runs()[::2]
