import pytest

from meerkatctl.core.values.durations import HOUR


@pytest.fixture
def missed(node):
    """An hourly calendar whose turns from 13:00 to 17:00 are undone in one row. That of 18:00 is done."""
    job = node.create(cron="@hourly", metadata={"team": "pay"})
    node.leap(6 * HOUR)
    node.rows(job, 2)
    return job
