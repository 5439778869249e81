"""Policies, holds and batches, as they are typed."""

from meerkatctl.core.values.moments import parse


def test_retry_flags_change_one_key_at_a_time(sh):
    sh("schedule create job --route svc --cron @yearly --retry-within 2h --retry-on 500,lost")
    for noun, name in (("route", "svc"), ("schedule", "job")):
        sh(f"{noun} update {name} --retry-within 2h --retry-on 500 --retry-on lost --retry-attempts 9")
        changed = sh.json(f"{noun} update {name} --retry-max-backoff 5m --unset retry.attempts")
        assert changed["retry"] == {"within": "PT2H", "maxBackoff": "PT5M", "on": ["500", "lost"]}
        assert "within 2h; max backoff 5m; on 500, lost" in sh(f"{noun} show {name}").out
        assert "retry" not in sh.json(f"{noun} update {name} --unset retry")
        assert "retry: attempts: give a number from 1" in sh(f"{noun} update {name} --retry-attempts 0", code=1).err


def test_a_manifest_has_policies_and_leaves_a_hold_alone(sh, service, tmp_path):
    manifest = tmp_path / "jobs.toml"
    manifest.write_text(f"""
        scope = {{a = "b"}}
        defaults = {{routeId = "svc", cron = "@yearly"}}
        route = [{{id = "svc", upstream = "{service.url}", rate = "5/s", holdAfter = 3, retry = {{within = "1d"}}}}]
        schedule = [{{name = "a", retry = {{backoff = "90s", on = [500]}}}}, {{name = "b", retry = {{}}}}]
    """)
    sh("route hold svc")
    sh(f"apply -f {manifest}")
    sh(f"diff -f {manifest}")
    assert sh.json("route show svc")["hold"]["by"] == "root"
    assert [view["retry"] for view in sh.json("schedule list")] == [{"backoff": "PT1M30S", "on": ["500"]}, {}]
    sh("diff -f -", stdin=sh("export --meta a=b").out.replace("PT1M30S", "PT90S"))


def test_holding_and_releasing(sh):
    hold = sh.json("route hold svc --from 2100-01-01T00:00:00Z --for 2h")["hold"]
    assert (hold["from"] * 1000, hold["until"] - hold["from"]) == (parse("2100-01-01T00:00:00Z"), 7200)
    assert "replaced: to be held by root from" in sh("route hold svc --note 'new disks'").err
    assert all("held by root: new disks" in sh(line).out for line in ("status", "route list", "route show svc"))
    assert "which was held by root" in sh("route release svc").err and "was not held" in sh("route release svc").err
    assert "did you mean 'svc'" in sh("route hold sv", code=1).err


def test_replaying_what_is_undone(sh, service):
    service.answers(*[500] * 4, 200)
    for job in sh.node.load(3, at=sh.node.moment(-1000)):
        sh.node.rows(job, 1)
    assert "3 turns in the last 24 hours" in sh("status").out
    assert "this would send 3 turns" in sh("replay --undone --dry-run").err
    assert "2 done, 1 failed" in sh("replay --undone --route svc --since 1h --wait", code=1).out
    assert sh.json("replay - --wait", stdin=sh("runs --undone -o ids").out)["done"] == 1
    assert "nothing to send" in sh("replay -", stdin=sh("runs --undone -o ids").out).err
    assert sh.json("replay job-0 --all --since 1h --wait")["done"] == 1
    assert [batch["which"] for batch in sh.json("batch list")] == ["all", "rows", "undone"]


def test_a_backfill_can_be_followed_and_cancelled(sh):
    sh("schedule create nightly --route svc --cron @daily --paused")
    batch = sh("backfill nightly --since 2020-01-01T00:00:00Z --until 2020-01-07T00:00:00Z -o ids").out.strip()
    assert "is running: 7 waiting" in sh(f"batch show {batch}").out
    assert "is cancelled: 7 cancelled" in sh(f"batch cancel {batch}").out
    sh(f"batch show {batch} --wait", code=1)
    for line in ("backfill nightly", "replay --all --since 1d", "replay --undone --all", "replay run-a-1 --since 1h"):
        sh(line, code=2)
