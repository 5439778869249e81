import pytest

from meerkatctl.core import lifecycle
from meerkatctl.core.values.durations import HOUR
from meerkatctl.core.values.moments import parse
from tests.support.life import Life
from tests.support.rules import HOURLY


def test_an_expectation_that_is_removed_and_set_again_counts_from_then():
    life = Life(**HOURLY, expectWithin="PT2H")
    life.edit(**HOURLY)
    life.now += 3 * HOUR
    life.edit(**HOURLY, expectWithin="PT2H")
    assert not life.schedule.status.is_silent


@pytest.mark.parametrize(
    ("cron", "within", "last_success", "silent_at"),
    [
        ("*/15 6-22 * * *", "PT40M", "07T22:45", "08T06:25"),
        ("*/15 6-22 * * *", "PT40M", "07T22:30", "08T06:10"),
        ("*/15 6-22 * * *", "PT40M", "07T22:00", "07T22:40"),
        ("0 9 * * MON-FRI", "PT26H", "11T09:00", "14T11:00"),
        ("0 9,10 * * *", "PT26H", "08T10:00", "09T12:00"),
        ("0 9 * * MON", "PT26H", "14T09:00", "15T11:00"),
    ],
)
def test_a_calendars_own_off_hours_and_days_do_not_count(cron, within, last_success, silent_at):
    life = Life(cron=cron, expectWithin=within)
    life.schedule.status.last_success_at = parse(f"2030-01-{last_success}:00Z")
    assert lifecycle.silent_at(life.schedule) == parse(f"2030-01-{silent_at}:00Z")
