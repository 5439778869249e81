from concurrent.futures import ThreadPoolExecutor

from meerkatctl.core.values.durations import DAY, HOUR
from tests.support.node import ok


def test_a_schedule_as_read_can_be_written_back(node):
    created = node.api.post("/api/schedules", json=node.payload(cron="@daily", role="a", startAt=1893456000.5))
    view, now = ok(created, 201), node.clock.now() // 1000
    assert view == {
        "id": view["id"],
        "name": "job",
        "routeId": "svc",
        "path": "/jobs/close",
        "method": "POST",
        "roles": ["a"],
        "headers": {},
        "metadata": {},
        "cron": "@daily",
        "timezone": "UTC",
        "startAt": 1893456000.5,
        "catchUp": 0,
        "timeout": "PT30S",
        "overlap": "skip",
        "onMissingTarget": "fail",
        "paused": False,
        "state": "waiting",
        "nextAt": now + 12 * 3600,
        "createdAt": now,
        "updatedAt": now,
        "createdBy": "tests",
    }
    written = node.api.put(created.headers["Location"], json=view)
    assert (ok(written), written.headers["ETag"]) == (view, created.headers["ETag"])


def test_a_run_leaves_the_etag_valid(node):
    job = node.create(cron="@hourly")
    url = f"/api/schedules/{job}"
    guard = {"If-Match": node.api.get(url).headers["ETag"]}
    node.leap(HOUR)
    node.rows(job, 1)
    ok(node.api.put(url, json=node.payload(cron="@daily"), headers=guard))
    assert node.client.get(job).cron == "@daily"


def test_a_stale_etag_is_refused(node):
    job = node.create(cron="@hourly")
    url = f"/api/schedules/{job}"
    guard = {"If-Match": node.api.get(url).headers["ETag"]}
    ok(node.api.put(url, json=node.payload(cron="@daily"), headers=guard))
    ok(node.api.put(url, json=node.payload(cron="@weekly"), headers=guard), 412)
    assert node.client.get(job).cron == "@daily"


def test_replacing_an_unknown_schedule_is_a_404(node):
    ok(node.api.put("/api/schedules/sch_unknown", json=node.payload()), 404)


def post_with_a_key(node, http=None, **fields):
    payload = node.payload(cron="@yearly", **fields)
    return (http or node.api).post("/api/schedules", json=payload, headers={"Idempotency-Key": "k"})


def test_racing_creates_with_one_idempotency_key_make_one_schedule(node):
    with ThreadPoolExecutor(4) as racers:
        assert len({ok(response, 201)["id"] for response in racers.map(post_with_a_key, [node] * 4)}) == 1


def test_an_idempotency_key_is_refused_with_another_body(node):
    ok(post_with_a_key(node), 201)
    ok(post_with_a_key(node, name="another"), 409)


def test_an_idempotency_key_holds_only_for_its_token(node):
    first = ok(post_with_a_key(node), 201)["id"]
    assert ok(post_with_a_key(node, node.http(node.mint().token)), 201)["id"] != first


def test_an_idempotency_key_is_forgotten_after_a_day(node):
    first = ok(post_with_a_key(node), 201)["id"]
    node.leap(DAY)
    assert ok(post_with_a_key(node), 201)["id"] != first
