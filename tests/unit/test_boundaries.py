"""What the import contracts cannot see."""

import re

from tests.support.generated import PROJECT

DAEMON = PROJECT / "daemon/meerkat_daemon"
SQL = re.compile(r"\btx\.(sql|run|rows|value|stream|insert|update|delete|dialect|database)\b|\bSELECT\b|FOR UPDATE")


def test_sql_stays_in_the_queries():
    speaking = [path.relative_to(DAEMON) for path in DAEMON.rglob("*.py") if SQL.search(path.read_text())]
    assert speaking and [path for path in speaking if not {"db", "queries", "queries.py"} & set(path.parts)] == []
