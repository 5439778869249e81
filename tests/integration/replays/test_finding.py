"""What it costs to find the turns of a large replay."""

from meerkat_daemon.runtime import databases
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.turns.queries import past_turns
from meerkatctl.core.access.reach import EVERYTHING
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.values.moments import LATEST
from tests.support.counts import counts
from tests.support.waiting import until


def test_postgres_goes_through_the_window_once_and_not_for_each_schedule(join):
    node = join("a")
    node.load(100, metadata={"team": "a"})
    node.load(1, metadata={"team": "b"})
    until(lambda: counts(node) == {"finished": 101})

    def find(tx):
        found = list(past_turns.of_the_rule(tx, Selection(Filter(exact=[("team", "a")]), EVERYTHING), 0, LATEST))
        [(scans,)] = tx.sql("SELECT pg_stat_get_xact_numscans(CAST('turn_pkey' AS regclass))")
        return len(found), scans

    with databases.connected(databases.existing(node.settings)) as connection:
        found, scans = connection.run(find)
    assert found == 100 and scans < 5  # the planner may look at the ends of the index too
