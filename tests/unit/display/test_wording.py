import pytest

from meerkatctl.display import recurrence
from tests.support.calendars import written


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (written("30 2 1 * SUN"), "at 02:30, on day 1 of the month, and at 02:30, only on Sunday (UTC)"),
        (written("0 9 L,15W * ?"), "at 09:00, on the last day and the working day nearest day 15 of the month (UTC)"),
        (written("0 9 * * TUE#2,FRIL"), "at 09:00, on the second Tuesday and the last Friday of the month (UTC)"),
        (
            written("0 9 LW * *", holidays="FR", skip_dates=["2030-12-24..2030-12-31"], every_weeks=2),
            "at 09:00, on the last working day of the month, in one week of every 2, "
            "leaving out public holidays in FR and 2030-12-24 to 2030-12-31 (UTC)",
        ),
    ],
)
def test_a_calendar_in_words(rule, words):
    assert recurrence.in_words(rule) == words
