"""What the import contracts cannot see."""

import re

from tests.support.generated import PROJECT

DAEMON = PROJECT / "daemon/meerkat_daemon"
SQL = re.compile(r"\btx\.(sql|run|rows|value|stream|insert|update|delete|dialect|database)\b|\bSELECT\b|FOR UPDATE")


def test_no_sql_leaves_the_store():
    speaking = {path.relative_to(DAEMON).parts[0] for path in DAEMON.rglob("*.py") if SQL.search(path.read_text())}
    assert speaking == {"store"}
