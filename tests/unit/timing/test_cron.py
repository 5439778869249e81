import pytest

from meerkatctl.core.errors import Invalid
from meerkatctl.core.timing import cron


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("0 9-9 * * *", "0 9 * * *"),
        ("0 0 * * sat-sun", "0 0 * * 0,6"),
        ("5/15 * * * *", "5-59/15 * * * *"),
        ("0 0 * * 7", "@WEEKLY"),
        ("0 0 ? * fril", "0 0 * * FRI#L"),
        (" 0\t0  1 jan * ", "@annually"),
        ("0 0 * JUL,MAR WED,THU", "0 0 * 3,7 3-4"),
    ],
)
def test_spellings_of_one_rule_parse_alike(one, other):
    assert cron.parse(one) == cron.parse(other)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("0 0 0 * * *", "6 fields"),
        ("0 0 0 * * * 2030", "7 fields"),
        ("* * *", "3 fields"),
        ("@reboot", "use at"),
        ("@often", "@hourly"),
        *((f"0 0 {day} * *", "not supported") for day in ("L-3", "W", "1-5W", "1,?", "R")),
        ("0 0 * * 2#2", "TUE#2 if Sunday is 0, or MON#2"),
        ("0 0 * * 6L", "SAT#L"),
        ("0 0 * * MON#6", "1 to 5"),
        ("0 0 31W 2 *", "never comes"),
        ("*/90 * * * *", "use every"),
        ("*/0 * * * *", "step"),
        ("0 0 * * FRI-MON/2", "reversed"),
        ("0 0 30 2 *", "never comes"),
        ("0 0 */2 * MON", "1-31/2"),
        ("60 * * * *", "0 to 59"),
        ("1,,2 * * * *", "cannot be read"),
    ],
)
def test_a_bad_expression_is_refused_with_its_reason(expression, reason):
    with pytest.raises(Invalid, match=reason):
        cron.parse(expression)


def test_only_a_step_that_is_no_period_is_warned_of():
    assert [len(cron.uneven_steps(each)) for each in ("*/15 */6 * * *", "*/7 * * * *", "0 0 */2 * *")] == [0, 1, 1]
