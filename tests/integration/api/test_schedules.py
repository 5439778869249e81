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


def test_the_tag_follows_the_written_fields_and_not_the_runs(node):
    job = node.create(cron="@hourly")
    url = f"/api/schedules/{job}"
    guard = {"If-Match": node.api.get(url).headers["ETag"]}
    node.leap(HOUR)
    node.rows(job, 1)
    ok(node.api.put(url, json=node.payload(cron="@daily"), headers=guard))
    ok(node.api.put(url, json=node.payload(cron="@weekly"), headers=guard), 412)
    ok(node.api.put("/api/schedules/sch_unknown", json=node.payload()), 404)
    assert node.client.get(job).cron == "@daily"


def test_an_idempotency_key_holds_for_one_token_one_body_and_one_day(node):
    def post(http=node.api, **fields):
        return http.post(
            "/api/schedules", json=node.payload(cron="@yearly", **fields), headers={"Idempotency-Key": "k"}
        )

    with ThreadPoolExecutor(4) as racers:
        [first] = {ok(response, 201)["id"] for response in racers.map(lambda _: post(), range(4))}
    ok(post(name="another"), 409)
    assert ok(post(node.http(node.mint().token)), 201)["id"] != first
    node.leap(DAY)
    assert ok(post(), 201)["id"] != first
