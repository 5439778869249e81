"""After a restore from backup, what may have run meanwhile is unknown and not undone."""

import shutil
import subprocess

from meerkat_daemon.runtime import maintenance
from meerkatctl.client import Filters
from meerkatctl.core.values.durations import HOUR, MINUTE
from tests.support.postgres import server_binaries
from tests.support.turns import outcomes, replayed


def back_up(node, file):
    """Returns a function that puts the backup in the database's place."""

    def run(program, *arguments):
        subprocess.run([server_binaries() / program, "--dbname", node.settings.db, *arguments], check=True)

    if node.settings.db:
        run("pg_dump", "--format=custom", "--file", file)
        return lambda: run("pg_restore", "--clean", file)
    maintenance.backup(node.settings, file)

    def put_back():
        for each in node.settings.data_dir.glob(f"{node.settings.sqlite_file.name}*"):
            each.unlink()
        shutil.copy(file, node.settings.sqlite_file)

    return put_back


def test_turns_of_the_gap_are_unknown_and_are_replayed_as_themselves(node, service, tmp_path, start_node, db):
    calendar, date = node.create(cron="@hourly"), node.create(at=node.moment(HOUR), catchUp=60)
    node.restart()
    assert node.client.status().restored_at is None
    put_back = back_up(node, tmp_path / "backup")
    for hours in (1, 2, 3):
        node.leap(HOUR)
        node.rows(calendar, hours)
    node.rows(date, 1)
    ran = {call.turn for call in service.calls}
    node.stop()
    put_back()
    node.clock.advance(MINUTE)

    idle = start_node(db=db, clock=node.clock, firing="off")
    assert {view.id for view in idle.client.schedules(Filters(state="overdue"))} == {calendar, date}
    idle.stop()
    node.start().rows(calendar, 2)
    node.rows(date, 1)
    assert (outcomes(node, calendar), outcomes(node, date)) == ({"unknown": 2, "done": 1}, {"unknown": 1})
    status = node.client.status()
    assert (status.restored_at, status.unknown, status.undone) == (node.clock.now() // 1000, 3, 0)
    assert (
        len(node.client.audit(action="database.restore")) == 1 and node.client.schedules(Filters(state="overdue")) == []
    )
    assert replayed(node, "unknown", each=True) == 3 and {call.turn for call in service.calls} == ran

    node.leap(2 * HOUR)
    node.rows(calendar, 6)
    assert outcomes(node, calendar) == {"done": 4, "undone": 1}
