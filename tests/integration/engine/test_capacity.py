from meerkatctl.client import Filters, Route
from tests.support.counts import counts


def test_a_full_route_delays_no_other_and_cancel_frees_its_slot(node, service):
    service.answers(service.hold(), service.hold(), 200)
    node.client.put_route(Route(id="slow", upstream=service.url, max_concurrent=2))
    jobs = [node.create(routeId="slow", at=node.moment(number - 9000)) for number in range(4)]
    service.call(2)
    node.rows(node.create(), 1)
    assert (counts(node), node.client.status().overdue) == ({"running": 2, "waiting": 2, "finished": 1}, 2)
    assert "Route slow is full" in node.client.why(jobs[3]).reasons[1]
    node.client.cancel(jobs[0])
    assert [node.rows(job, 1)[0].state for job in (jobs[0], *jobs[2:])] == ["cancelled", "done", "done"]


def test_routes_share_a_full_node(start_node, db, service):
    node = start_node(db=db, max_concurrent=4)
    service.answers(service.hold())
    node.client.put_route(Route(id="other", upstream=service.url))
    for route, after in [("svc", 1)] * 6 + [("other", 2)] * 6:
        node.create(routeId=route, at=node.moment(after))
    node.leap(2)
    assert (
        sorted(each.route_id for each in node.client.schedules(Filters(state="running"))) == ["other"] * 2 + ["svc"] * 2
    )
