"""A large write is sent part by part, without waiting for each."""

import pytest

from meerkat_daemon.db.dialects.base import PART
from meerkat_daemon.db.tables import MarkRow
from meerkat_daemon.errors import CannotStart
from meerkat_daemon.runtime import databases
from tests.support.waiting import until

ROWS = [MarkRow(f"row {number}", number) for number in range(2 * PART + 1)]
COUNT = "SELECT count(*) FROM mark WHERE substr(name, 1, 4) = 'row '"


def write_in_parts(node, write):
    with databases.connected(databases.existing(node.settings)) as connection:
        connection.run(lambda tx: tx.write_in_parts(ROWS, lambda part: write(tx, part)))


def test_a_part_can_read_what_the_earlier_ones_wrote(node):
    seen = []

    def count_and_insert(tx, part):
        seen.extend(tx.sql(COUNT))
        tx.insert(part)

    write_in_parts(node, count_and_insert)
    assert seen + node.sql(COUNT) == [(0,), (PART,), (2 * PART,), (len(ROWS),)]


def test_a_part_that_cannot_be_made_undoes_the_earlier_ones(node):
    def fail_at_the_last(tx, part):
        if part[-1] is ROWS[-1]:
            raise LookupError
        tx.insert(part)

    with pytest.raises(LookupError):
        write_in_parts(node, fail_at_the_last)
    assert node.sql(COUNT) == [(0,)]


def test_postgres_can_end_a_transaction_that_stalls_between_parts(join):
    """Its timeout runs only while it takes the session to be idle."""
    node = join("a")
    idle = "SELECT 1 FROM pg_stat_activity WHERE state = 'idle in transaction' AND strpos(query, 'INTO mark') > 0"

    def stall(tx, part):
        if part[0] is not ROWS[0]:
            until(lambda: node.sql(idle))
        tx.insert(part)

    write_in_parts(node, stall)
    assert node.sql(COUNT) == [(len(ROWS),)]


def test_the_error_of_an_early_part_is_the_one_that_is_raised(node):
    with pytest.raises(CannotStart, match=r"UNIQUE constraint|duplicate key"):
        write_in_parts(node, lambda tx, part: tx.insert([*part, *part] if part[0] is ROWS[0] else part))
