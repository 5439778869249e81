import pytest

from meerkat_daemon.errors import CannotStart
from meerkat_daemon.runtime.maintenance import backup, move_to_postgres
from meerkatctl.client import Conflict, Invalid
from meerkatctl.core.values.durations import HOUR
from tests.support.damage import zero_the_page_of
from tests.support.node import ok


def test_everything_moves_from_sqlite(start_node, url, service):
    old = start_node()
    old.client.put_secret("key", "sealed-value")
    job = old.create(every="PT1H", headers={"X-Key": "$key"}, metadata={"a": "b"}, body={"nul": "\0"})
    before = old.rows(job, 1), old.client.schedules(), old.client.status().counts
    with pytest.raises(CannotStart, match="another daemon"):
        move_to_postgres(old.settings, url, print)
    old.stop()
    move_to_postgres(old.settings, url, print)
    with pytest.raises(Conflict, match="already holds"):
        move_to_postgres(old.settings, url, print)
    new = start_node(db=url)
    assert (new.rows(job, 1), new.client.schedules(), new.client.status().counts) == before
    ok(new.http(old.client.context.token).post("/api/schedules", json=new.payload(cron="@yearly")), 201)
    new.leap(HOUR)
    assert service.call(2).headers["X-Key"] == "sealed-value"


def test_a_damaged_database_is_not_backed_up(start_node, tmp_path):
    node = start_node()
    zero_the_page_of(node, "history")
    with pytest.raises(Invalid, match="is damaged"):
        backup(node.settings, tmp_path / "copy.db")
    assert not (tmp_path / "copy.db").exists()
