from concurrent.futures import ThreadPoolExecutor

import pytest

from meerkatctl.client import Client, Conflict, Context, Filters, Invalid, Route
from meerkatctl.core.values.durations import HOUR, MINUTE
from tests.support.node import ok

KEY = {"meta.svc": "shop", "meta.cart": "42"}
LATER = {"name": "remind", "routeId": "svc", "in": "PT2H"}


def test_an_upsert_creates_and_then_replaces(node, service):
    first = ok(node.api.put("/api/schedules", params=KEY, json=LATER), 201)
    node.leap(HOUR)
    second = ok(node.api.put("/api/schedules", params=KEY, json=LATER | {"metadata": {"x": "y"}}))
    assert (second["id"], second["at"]) == (first["id"], node.moment(2 * HOUR))
    assert second["metadata"] == {"svc": "shop", "cart": "42", "x": "y"}
    assert [each.action for each in node.client.versions(first["id"])] == ["update", "create"]
    node.leap(2 * HOUR)
    assert len(node.rows(first["id"], 1)) == len(service.calls) == 1


def test_upserts_that_race_on_two_nodes_leave_one_for_each_key(join):
    nodes = [join("a"), join("b")]

    def upsert(number):
        key = [("meta.svc", "shop"), ("meta.cart", str(number // 8))][:: 1 if number % 4 < 2 else -1]
        return nodes[number % 2].api.put("/api/schedules", params=key, json=LATER).status_code

    with ThreadPoolExecutor(16) as pool:
        assert sorted(pool.map(upsert, range(160))) == [200] * 140 + [201] * 20
    assert len(nodes[0].client.schedules()) == 20


def test_upserts_that_share_a_commit_leave_one(node):
    with ThreadPoolExecutor(16) as pool:
        ids = set(pool.map(lambda number: node.client.upsert({"cart": number % 2}, LATER).id, range(64)))
    assert ids == {each.id for each in node.client.schedules()} and len(ids) == 2


def test_a_key_that_fits_several_or_one_out_of_reach_is_a_conflict(node, service):
    for cart in (1, 2):
        node.client.upsert({"svc": "shop", "cart": cart}, LATER)
        node.client.create(LATER | {"metadata": {"team": "a"}})
    with pytest.raises(Conflict, match="both have this key"):
        node.client.upsert({"team": "a"}, LATER)
    node.client.put_route(Route(id="other", upstream=service.url))
    with Client(Context(url=node.url, token=node.mint(routes=["other"]).token)) as bounded:
        with pytest.raises(Conflict, match="reach"):
            bounded.upsert({"cart": 1}, LATER | {"routeId": "other"})
        assert bounded.delete_matching({"svc": "shop"}) == []
    assert [each.route_id for each in node.client.schedules()] == ["svc"] * 4


@pytest.mark.parametrize(
    ("params", "fields", "cause"),
    [
        ({}, {}, "needs the metadata"),
        ({"meta.cart": "~4"}, {}, "exact"),
        (KEY, {"metadata": {"cart": "7"}}, "the key says"),
        (KEY, {"every": "PT1H"}, "given together"),
    ],
)
def test_a_bad_upsert_is_refused(start_node, params, fields, cause):
    assert cause in ok(start_node().api.put("/api/schedules", params=params, json=LATER | fields), 422)["error"]


def test_a_delete_by_filter_fills_the_trash_and_needs_a_filter(node):
    kept, doomed = node.client.upsert({"cart": 1}, LATER), node.client.upsert({"cart": 2}, LATER)
    ok(node.api.delete("/api/schedules"), 422)
    for outside in ({"cart": "~."}, {}):
        with pytest.raises(Invalid):
            node.client.delete_matching(outside)
    assert [each.id for each in node.client.delete_matching(Filters(meta={"cart": "2"}))] == [doomed.id]
    assert [[each.id for each in found] for found in (node.client.schedules(), node.client.deleted())] == [
        [kept.id],
        [doomed.id],
    ]


def test_a_repeat_that_says_in_still_matches(node):
    first = node.client.create(LATER, idempotency_key="k")
    node.leap(MINUTE)
    assert node.client.create(LATER, idempotency_key="k").id == first.id
    with pytest.raises(Conflict):
        node.client.create(LATER | {"in": "PT3H"}, idempotency_key="k")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"holidays": "FRANCE"}, "holidays: no holidays are known"),
        ({"everyWeeks": 2}, "startAt"),
        ({"skipDates": ["2030-02-30"]}, "not a real date"),
        ({"cron": "0 9 25 12 *", "holidays": "fr"}, "never fires"),
        ({"cron": None, "every": "PT1H", "holidays": "FR"}, "for cron and rrule only"),
    ],
)
def test_a_bad_business_calendar_is_refused(start_node, fields, cause):
    node = start_node()
    assert cause in ok(node.api.post("/api/schedules", json=node.payload(cron="0 9 * * *") | fields), 422)["error"]
