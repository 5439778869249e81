import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.errors import Invalid
from meerkatctl.core.timing import cron, rrule


def refusal_of(expression):
    with pytest.raises(Invalid) as refusal:
        cron.parse(expression)
    return refusal.value.message


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("@every 10m", "write --every 10m"),
        ("@every 1h30m0s", "write --every 1h30m"),
        ("rate(15 minutes)", "write --every 15m"),
        ("rate(1 day)", "write --every 1d"),
        ("@minutely", "write --cron '* * * * *'"),
        ("@at 2030-01-02T15:04:00Z", "write --at 2030-01-02T15:04:00Z"),
        ("0 30 6 * * ?", "write --cron '30 6 * * *'"),
        ("0 0/5 14 * * ?", "write --cron '0/5 14 * * *'"),
        ("15 30 6 * * MON-FRI", "or --cron '30 6 * * MON-FRI' (at second 0, not 15)"),
        ("*/30 * * * * *", "write --every 30s, on a daemon whose min_every allows it"),
        ("0 15 10 ? * 6#3 *", "write --cron '15 10 * * FRI#3'"),
        ("0 15 10 ? * 2/2 *", "write --cron '15 10 * * MON-SAT/2'"),
        ("cron(30 6 ? * MON *)", "write --cron '30 6 * * MON'"),
        ("cron(0 18 ? * 2-6 *)", "write --cron '0 18 * * MON-FRI'"),
        ("cron(0 9 ? * 6L *)", "write --cron '0 9 * * FRIL'"),
        ("cron(0 9 1 * ? 2030)", "--start-at 2030-01-01 --end-at '2030-12-31 23:59' --timezone UTC"),
        ("H/10 * * * *", "write --cron '*/10 * * * *' --jitter 10m"),
        ("H H(2-5) * * 1-5", "write --cron '0 2 * * 1-5' --jitter 4h"),
        ("CRON_TZ=Asia/Tokyo 30 6 * * *", "write --cron '30 6 * * *' --timezone Asia/Tokyo"),
        ("TZ=Asia/Tokyo 0 30 6 * * ?", "write --cron '30 6 * * *' --timezone Asia/Tokyo"),
        ("0 22-2 * * FRI-MON", "write --cron '0 22-23,0-2 * * FRI-SAT,SUN-MON'"),
        ("0 0 9 ? * 2", "'0 9 * * MON' if it is from Quartz, or --cron '0 9 * * TUE' if it is from Spring or Dkron"),
        ("0 5 9 * * *", "'5 9 * * *' if it is from Spring or Dkron, or --cron '0 5 9 * *' if it is from EventBridge"),
    ],
)
def test_a_refusal_gives_the_equivalent(expression, advice):
    assert refusal_of(expression).endswith(advice)


@pytest.mark.parametrize(
    ("expression", "turns"),
    [
        ("0 15 10 L-2 * ?", ["2030-01-29T10:15:00Z", "2030-02-26T10:15:00Z"]),
        ("0 9 L-2 * *", ["2030-01-29T09:00:00Z", "2030-02-26T09:00:00Z"]),
        ("0 0 9 1-7 * MON", ["2030-01-07T09:00:00Z", "2030-02-04T09:00:00Z"]),
        ("0 9 */2 * MON", ["2030-01-07T09:00:00Z", "2030-01-21T09:00:00Z"]),
        ("15 */30 * * * ?", ["2030-01-01T00:00:15Z", "2030-01-01T00:30:15Z"]),
        ("0 0 9 ? 3 6#3 2031", ["2031-03-21T09:00:00Z"]),
        ("0 0 9 1 1 ? 2031/2", ["2031-01-01T09:00:00Z", "2033-01-01T09:00:00Z"]),
    ],
)
def test_a_refusal_gives_the_rrule_that_means_it(offline, expression, turns):
    flags = re.search(r"--rrule '.*?' --start-at \S+( --timezone UTC)?", refusal_of(expression))[0]
    assert offline.json(f"next {flags} --after 2030-01-01 -n 2") == turns


def test_an_rrule_is_told_its_field():
    assert "give it as rrule" in refusal_of("RRULE:FREQ=DAILY")


@pytest.mark.parametrize("expression", ["0 15 10 L-2W * ?", "0,30 * * * * ?", "0 0 9 ? * 0 *"])
def test_none_is_made_up(expression):
    assert "--" not in refusal_of(expression)


TERMS = st.from_regex(r"[*?017L]|59|2-6|6-1|[*1H]/[25]|H|H\(3-1\)|6L|2#1|MON|2030|²|'", fullmatch=True)


@given(st.lists(TERMS, min_size=4, max_size=8))
def test_whatever_is_advised_is_accepted(fields):
    try:
        cron.parse(" ".join(fields))
    except Invalid as refusal:
        assert all(map(cron.parse, re.findall("--cron '([^']*)'", refusal.message)))
        assert all(map(rrule.parse, re.findall("--rrule '([^']*)'", refusal.message)))
