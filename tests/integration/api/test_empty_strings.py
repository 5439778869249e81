"""Bodies as Go marshals a struct: each text that was not set is an empty string."""

from tests.support.node import ok


def empty(names):
    return dict.fromkeys(names.split(), "")


def test_a_schedule_is_made_paused_run_and_reported_on(start_node, service):
    node = start_node()
    service.answers(202)
    draft = node.payload(cron="@yearly", retry={"attempts": 2} | empty("within backoff maxBackoff"))
    made = ok(node.api.post("/api/schedules", json=draft | empty("method overlap onMissingTarget every at")), 201)
    assert (made["method"], made["overlap"], made["onMissingTarget"]) == ("POST", "skip", "fail")
    assert made["retry"] == {"attempts": 2}

    job = f"/api/schedules/{made['id']}"
    ok(node.api.post(f"{job}/run", json=empty("replayOf")), 202)
    ok(node.api.patch(f"{job}/run", json={"run": service.call().run} | empty("state detail retryIn session")), 204)
    assert node.client.get(made["id"]).run_state == "accepted"
    paused = ok(node.api.post(f"{job}/pause", json=empty("note until")))
    assert paused["paused"] and "pausedUntil" not in paused


def test_configuration_is_written(start_node, service):
    node = start_node()
    route = {"upstream": service.url} | empty("id stripPrefix host identity timeout ca rate")
    assert ok(node.root.put("/api/routes/svc", json=route))["identity"] == "headers"
    assert ok(node.root.put("/api/routes/svc/hold", json=empty("from until note"))).keys() >= {"id", "hold"}

    alert = {"routeId": "svc", "match": {"route": "svc", "tenant": ""}} | empty("gather repeat urlSecret path")
    written = ok(node.root.put("/api/alerts/oncall", json=alert))
    assert (written["gather"], written["match"]) == ("PT30S", {"route": "svc"})

    token = {"name": "ci", "perimeter": "viewer"} | empty("identity expiresAt")
    assert not ok(node.root.post("/api/tokens", json=token), 201).keys() & {"identity", "expiresAt"}
    # An unset variable in a script must not make a token that reaches every organisation.
    assert ok(node.root.post("/api/tokens", json=token | empty("tenantId")), 422)["field"] == "tenantId"
    assert ok(node.root.post("/api/tokens", json=token | empty("name")), 422)["field"] == "name"
