"""Undoing and finding out, as it is typed."""

import pytest

from meerkatctl.cli.commands.schedule import trash


def test_deleting_restoring_and_purging(sh):
    for name in ("a", "b"):
        sh(f"schedule create {name} --route svc --cron @yearly --paused")
    assert "this would delete 2 schedules" in sh("schedule delete --route svc --dry-run").err
    sh("schedule delete --route svc --yes")
    assert [view["name"] for view in sh.json("schedule list --deleted")] == ["b", "a"]
    assert "still: 1 paused by tests" in sh("schedule restore a").err
    assert sh.json("schedule restore --deleted-by bob") == []
    assert len(sh.json("schedule restore --deleted-by root --since 1h")) == 1
    sh("schedule delete a --yes")
    sh("schedule create a --route svc --cron @yearly")
    assert "in the trash; use one id" in sh("schedule delete a --purge --yes", code=1).err
    sh(f"schedule delete {sh('schedule list --deleted -o ids').out} --purge --yes")
    assert "see meerkatctl schedule list --deleted" in sh("schedule restore a", code=1).err
    sh("schedule restore", code=2)


def test_a_purge_leaves_what_was_restored_and_changed_while_it_asked(sh, monkeypatch):
    def restore_and_change(question, yes):
        sh.node.client.restore(job)
        sh.node.client.replace(job, sh.node.payload(cron="@yearly"))

    sh.node.client.delete(job := sh.node.create(cron="@yearly", metadata={"env": "old"}))
    monkeypatch.setattr(trash, "confirm", restore_and_change)
    assert sh.json("schedule delete --meta env=old --purge") == [] and sh.node.client.get(job)


@pytest.mark.parametrize("trash_days", [0, 7])
def test_a_purge_erases_what_matched_although_the_delete_changes_its_state(sh, service, trash_days):
    sh.node.client.set_retention(trash_days=trash_days)
    service.answers(service.hold())
    sh.node.create(name="busy")
    service.call(1)
    assert "purged 'busy'" in sh("schedule delete --state running --purge --yes").err
    assert sh.node.client.deleted() == []


def test_an_apply_counts_what_comes_back_from_the_trash(sh):
    def apply(*names):
        entries = "".join(f'[[schedule]]\nname = "{name}"\nrouteId = "svc"\ncron = "@yearly"\n' for name in names)
        return sh("apply -f - --meta app=shop --prune", stdin=entries).err

    assert "trash" not in apply("a", "b") + apply("a")
    assert "2 created, 0 updated, 0 deleted, 1 unchanged; of those created, 1 from the trash" in apply("a", "b", "c")


def test_history_and_revert(sh):
    sh("schedule create job --route svc --cron @yearly")
    assert "no change to undo" in sh("schedule revert job", code=1).err
    sh("schedule update job --cron @monthly")
    sh("schedule pause job")
    assert '    cron: "@yearly" -> "@monthly"' in sh("schedule history job").out.splitlines()
    assert "by tests: cron" in sh("schedule show job").out
    assert [sh.json(f"schedule revert job {to}")["cron"] for to in ("", "--to 2")] == ["@yearly", "@monthly"]
    assert len(sh.json("audit --action schedule.revert --actor tests --since 1h")) == 2


def test_a_call_is_looked_up_from_a_services_log(sh, service):
    sh("route update svc --keep-answers")
    service.answers((200, {}, b"18234 closed"))
    [row] = sh.node.rows(sh.node.create(), 1)
    assert all(text in sh(f"runs {row.run_id}").out for text in (row.id, row.trace_id, "18234 closed"))
    assert sh(f"runs {row.id} -o ids").out == f"{row.id}\n"


def test_exporting_without_a_scope(sh):
    for _ in range(2):
        sh("schedule create twin --route svc --cron @yearly")
    for flag in ("--all", "--route svc"):
        exported = sh(f"export {flag}")
        assert "it has no scope" in exported.err
        assert len(sh.json("diff -f - --meta copy=1", stdin=exported.out, code=3)["create"]) == 2


def test_the_retentions_and_the_signing_key(sh):
    assert sh.json("retention --trash 0 --audit 2w") == {"retentionDays": 30, "trashDays": 0, "auditDays": 14}
    assert "the old key is published until" in sh("jwt rotate").err
