import pytest

from meerkat_daemon.errors import CannotStart
from meerkat_daemon.runtime.databases import move_mark
from meerkat_daemon.runtime.maintenance import backup, move_to_postgres
from meerkatctl.client import Conflict, Invalid, ReplayRequest
from meerkatctl.core.values.durations import DAY, HOUR
from tests.support.clock import ManualClock
from tests.support.damage import zero_the_page_of
from tests.support.node import Node, ok
from tests.support.turns import outcomes
from tests.support.waiting import until


def test_everything_moves_from_sqlite(start_node, url, service):
    old = start_node()
    old.client.put_secret("key", "sealed-value")
    job = old.create(every="PT1H", headers={"X-Key": "$key"}, metadata={"a": "b"}, body={"nul": "\0"})
    before = old.rows(job, 1), old.client.schedules(), old.client.status().counts
    with pytest.raises(CannotStart, match="another daemon"):
        move_to_postgres(old.settings, url, print)
    old.stop()
    move_to_postgres(old.settings, url, print)
    move_mark(old.settings).unlink()
    with pytest.raises(Conflict, match="already holds"):
        move_to_postgres(old.settings, url, print)
    new = start_node(db=url)
    assert (new.rows(job, 1), new.client.schedules(), new.client.status().counts) == before
    ok(new.http(old.client.context.token).post("/api/schedules", json=new.payload(cron="@yearly")), 201)
    new.leap(HOUR)
    assert service.call(2).headers["X-Key"] == "sealed-value"


def test_the_file_that_a_move_left_behind_is_used_only_on_purpose(start_node, url, offline, tmp_path):
    old = start_node()
    old.stop()
    back_up = f"backup --data-dir {old.settings.data_dir} {tmp_path}"
    offline(f"{back_up}/before.db")
    move_to_postgres(old.settings, url, print)
    assert "was moved to Postgres" in offline(f"{back_up}/after.db", code=1).err
    for use in (old.start, lambda: move_to_postgres(old.settings, url, print)):
        with pytest.raises(CannotStart, match=r"on purpose.* delete .*meerkat\.db\.moved"):
            use()
    move_mark(old.settings).unlink()
    assert old.start().client.status() and not (tmp_path / "after.db").exists()


def test_a_damaged_database_is_not_backed_up(start_node, tmp_path):
    node = start_node()
    zero_the_page_of(node, "history")
    with pytest.raises(Invalid, match="is damaged"):
        backup(node.settings, tmp_path / "copy.db")
    assert not (tmp_path / "copy.db").exists()


def test_the_trash_versions_holds_and_batches_move_too(start_node, url, service):
    def stored(node):
        client = node.client
        return client.deleted(), client.versions(job), client.routes(), client.batches(), client.runs(undone=True)

    old = start_node()
    service.answers(500, 500, 200)
    job, other = old.load(2)
    old.rows(other, 1)
    old.rows(job, 1)
    old.client.pause(job)
    batch = old.client.create_batch(ReplayRequest(which="undone"), schedule_id=job)
    old.client.delete(deleted := old.create(cron="@yearly"))
    old.client.hold_route("svc", until=old.moment(HOUR))
    before = stored(old)
    old.stop()
    move_to_postgres(old.settings, url, print)
    new = start_node(db=url)
    assert stored(new) == before
    new.create(cron="@yearly")  # its key must not be the deleted one's
    new.client.restore(deleted)
    new.client.create_batch(ReplayRequest(which="undone"), schedule_id=other)
    new.client.resume(job)
    new.leap(HOUR)
    until(lambda: new.client.batch(batch.id).done)


def test_a_schedule_made_after_a_move_inherits_no_turn_of_a_purged_one(start_node, url):
    old = start_node()
    old.create(cron="@yearly")
    old.rows(purged := old.create(), 1)
    ok(old.root.delete(f"/api/schedules/{purged}", params={"purge": "true"}), 204)
    old.stop()
    move_to_postgres(old.settings, url, print)
    new = start_node(db=url)
    assert outcomes(new, new.create(cron="@yearly")) == {}


def test_with_firing_off_a_backup_is_only_looked_at(start_node, service, tmp_path):
    node = start_node()
    node.rows(node.create(), 1)
    node.client.delete(node.create(cron="@yearly"))
    owed = node.create(at=node.moment(HOUR))
    (tmp_path / "copy").mkdir()
    backup(node.settings, tmp_path / "copy/meerkat.db")
    later = ManualClock(node.clock.now() + 100 * DAY)
    copy = Node(tmp_path / "copy", later, firing="off").start()
    try:
        for _ in range(3):
            until(lambda: copy.on_loop(later.sleepers) == 1)  # the heartbeat alone
            copy.on_loop(lambda: later.advance(HOUR))
        assert (len(service.calls), len(copy.client.runs()), len(copy.client.deleted())) == (1, 1, 1)
        assert "No node is firing" in copy.why(owed)
    finally:
        copy.stop()
