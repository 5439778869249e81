import json

from meerkatctl.core.values.durations import DAY
from tests.support.metrics import scrape
from tests.support.node import ok
from tests.support.paging import pages
from tests.support.waiting import until


def test_every_change_is_audited_under_the_tokens_name(node):
    job = node.create(cron="@yearly")
    node.client.replace(job, node.payload(cron="@daily"))
    operator = node.http(node.mint("operator", name="night shift").token, console=True)
    ok(operator.post(f"/api/schedules/{job}/pause", json={"note": "upgrade"}))
    ok(operator.delete(f"/api/schedules/{job}"), 204)
    trail = [entry for page in pages(node.root, "/api/audit?limit=2") for entry in page if entry["target"] == job]
    assert [(entry["actor"], entry["action"], entry["detail"]) for entry in trail] == [
        ("night shift", "schedule.delete", "job"),
        ("night shift", "schedule.pause", "job: upgrade"),
        ("tests", "schedule.update", "job: cron"),
        ("tests", "schedule.create", "job"),
    ]


def test_the_trail_can_be_searched_and_swept(node):
    def actions(**wanted):
        return [entry.action for entry in node.client.audit(**wanted)]

    job = node.create(cron="@yearly")
    node.leap(2 * DAY)
    twin = node.mint()
    ok(node.http(twin.token).delete(f"/api/schedules/{job}"), 204)
    assert (
        actions(actor="tests")
        == actions(action="schedule")
        == actions(target=job)
        == ["schedule.delete", "schedule.create"]
    )
    assert actions(actor=twin.id) == actions(action="schedule", since=node.moment()) == ["schedule.delete"]
    assert actions(target=job, until=node.moment(-DAY)) == ["schedule.create"] and actions(action="sched") == []
    node.client.set_retention(audit_days=1)
    until(lambda: actions() == ["settings.put", "schedule.delete", "token.create"])


def test_configuration_has_its_old_and_new_values_but_a_secret_never(node, service):
    node.change_route(rate="5/s")
    for value in ("first-value", "second-value"):
        node.client.put_secret("key", value, routes=[value[0]])
    sealed = json.loads(node.sql("SELECT data FROM config WHERE kind = 'secrets'")[0][0])["sealed"]
    node.client.delete_secret("key")
    node.client.delete_route("svc")
    gone, _, secret, _, edited = node.client.audit(limit=5)
    assert (edited.changes, secret.changes) == ({"rate": (None, "5/s")}, {"routes": (["f"], ["s"])})
    assert gone.changes["upstream"] == (service.url, None)
    assert not any(text in repr(node.sql("SELECT * FROM audit")) for text in ("-value", sealed))


def test_a_tokens_last_use_is_shown_and_a_revoked_ones_is_told(node, caplog):
    def last_used():
        return next(token.last_used_at for token in node.client.tokens() if token.id == minted.id)

    minted, start = node.mint(name="ci"), node.clock.now() // 1000
    http = node.http(minted.token)
    assert last_used() is None
    for minute in range(2):
        node.leap(59_000)
        ok(http.get("/api/schedules"))
        until(lambda minute=minute: last_used() == start + 60 * minute)
    node.client.revoke_token(minted.id)
    for each in (http, http, node.http("mk_unknown")):
        ok(each.get("/api/schedules"), 401)
    assert scrape(node.root)["meerkat_revoked_token_uses_total",] == 2
    assert caplog.text.count(f"the revoked token 'ci' ({minted.id})") == 1
