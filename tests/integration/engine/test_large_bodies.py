"""A large body is stored apart, and held in memory only for its call."""

import json
import tracemalloc

import pytest

from meerkatctl.client import Route
from meerkatctl.core.routing import admission
from tests.support.node import ok
from tests.support.waiting import until

LARGE = {"z": "é" * 5000, "a": 1}


def test_it_is_whole_after_everything_that_a_schedule_goes_through(node, service):
    job, client = node.create(cron="@yearly", body=LARGE, metadata={"a": "b"}), node.client
    tag = node.api.get(f"/api/schedules/{job}").headers["ETag"]
    for body in (1, LARGE | {"a": 2}):
        assert json.loads(bytes(client.replace(job, node.payload(cron="@yearly", body=body)).body)) == body
    client.revert(job, 1)
    ok(node.api.post("/api/schedules/pause?all=true"))
    answers = [ok(node.api.delete("/api/schedules?meta.a=b")), ok(node.api.get("/api/trash"))]
    answers += [ok(node.api.post(f"/api/{path}?all=true")) for path in ("trash/restore", "schedules/resume")]
    assert [view["body"] for [view] in answers] == [LARGE] * 4
    assert node.api.get(f"/api/schedules/{job}").headers["ETag"] == tag
    client.run(job)
    assert service.call(1).body == json.dumps(LARGE, ensure_ascii=False, separators=(",", ":")).encode()
    assert client.schedules(hide_bodies=True)[0].body_hidden


def test_a_delete_moves_none_and_a_purge_leaves_none(node):
    jobs = node.load(50, cron="@yearly", body=LARGE)
    ok(node.api.delete("/api/schedules?route=svc"))
    assert node.sql("SELECT max(length(spec)) FROM trash")[0][0] < 500
    node.client.delete(jobs[0], purge=True)
    assert node.sql("SELECT count(*) FROM body") == [(49,)]
    node.client.set_retention(trash_days=0)
    until(lambda: node.sql("SELECT count(*) FROM body") == [(0,)])


def test_the_calls_in_hand_are_bounded_in_bytes_and_a_route_that_hangs_delays_no_other(node, service, monkeypatch):
    monkeypatch.setattr(admission, "MAX_BODY_BYTES", 35_000)
    node.client.put_route(Route(id="other", upstream=service.url))
    service.answers(lambda call: 200 if call.path == "/other" else service.hold()(call))
    node.load(20, body=LARGE)
    service.call(3)
    node.rows(node.create(routeId="other", path="/other", body=LARGE), 1)
    assert (len(service.calls), node.client.status().counts["running"]) == (4, 3)
    service.released.set()
    until(lambda: node.client.status().counts["finished"] == 21)
    assert len(service.calls) == 21


@pytest.mark.parametrize("command", ["validate", "apply"])
@pytest.mark.parametrize("multiplied", ["defaults", "variables"])
def test_a_manifest_that_would_grow_too_large_is_refused_before_it_has(offline, command, multiplied):
    large = "x" * 250_000
    default, own = (f'body = "{large}"', "") if multiplied == "defaults" else ("", 'body = "{{B}}"')
    entries = "".join(f'[[schedule]]\nname = "{number}"\n{own}\n' for number in range(800))
    manifest = f'scope = {{a = "b"}}\n[defaults]\nrouteId = "svc"\ncron = "@daily"\n{default}\n{entries}'
    offline("validate --schema")  # its imports are not measured
    tracemalloc.start()
    try:
        refusal, (_, peak) = (
            offline(f"{command} -f - --var B={large}", code=1, stdin=manifest).err,
            tracemalloc.get_traced_memory(),
        )
    finally:
        tracemalloc.stop()
    assert "over the limit of 64 MiB" in refusal and peak < 30_000_000
