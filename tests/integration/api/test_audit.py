from tests.support.node import ok
from tests.support.paging import pages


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
