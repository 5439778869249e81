"""The output that a run keeps."""

from meerkat_daemon.runtime.maintenance import move_to_postgres
from meerkatctl.client import Report
from meerkatctl.core.values.durations import DAY
from tests.support.node import ok
from tests.support.waiting import until


def ended(node, service, output, state="failed", **fields):
    service.answers(202)
    job = node.create(**fields)
    run = until(lambda: node.client.get(job).run_id)
    node.client.report(job, Report(run=run, state=state, output=output))
    return node.rows(job, 1)[0]


def test_it_is_text_without_secrets_for_those_who_reach_it_and_no_viewer(node, service):
    row = ended(node, service, "x" * 40_000 + "\0é key-123456\n", role="a", headers={"X-Api-Key": "key-123456"})
    address = f"/api/runs/{row.id}/output"
    answer = node.http(node.mint("operator").token, console=True).get(address)
    assert answer.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert answer.text.endswith("xé [secret]\n") and len(answer.content) <= 32 * 1024
    ok(node.http(node.mint("viewer").token, console=True).get(address), 403)
    ok(node.http(node.mint(roles=["b"]).token).get(address), 404)
    ok(node.api.patch(f"/api/schedules/{row.schedule_id}/run", json={"run": row.run_id, "output": "x"}), 422)


def test_it_lasts_as_long_as_its_row(node, service):
    undone, _, purged = (ended(node, service, state, state) for state in ("failed", "done", "done"))
    ok(node.api.delete(f"/api/schedules/{purged.schedule_id}?purge=true"), 204)
    ended(node, service, "repeating", "done", every="P300D")
    assert len(node.sql("SELECT content FROM run_output")) == 3
    node.leap(31 * DAY)
    assert node.sql("SELECT content FROM run_output") == [("failed",)] and node.client.run_output(undone.id) == "failed"


def test_it_moves_to_postgres(start_node, url, service):
    row = ended(old := start_node(), service, "no disk")
    old.stop()
    move_to_postgres(old.settings, url, print)
    assert start_node(db=url).client.run_output(row.id) == "no disk"


def test_logs_prints_the_latest_that_was_kept_and_obeys_nothing(sh, service):
    row = ended(sh.node, service, "a\tb\r\n\x1b[2Jc\n", every="P1D")
    service.answers(200)
    sh("schedule run job --wait")
    assert sh("logs job").out == sh(f"logs {row.id}").out == "a\tb\n\\x1b[2Jc\n"
    assert "--keep-output" in sh(f"logs {sh.node.rows(row.schedule_id, 2)[1].id}", code=1).err
