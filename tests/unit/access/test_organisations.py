import pytest

from meerkatctl.core.values.moments import parse
from tests.support.configuration import tenant_of


@pytest.mark.parametrize(
    ("local", "is_open"),
    [
        ("07T07:59", False),
        ("07T08:00", True),
        ("07T18:00", False),
        ("08T09:00", False),
        ("12T23:00", True),
        ("13T05:59", True),
        ("13T06:00", False),
        ("12T05:00", False),
    ],
)
def test_an_organisation_is_open_only_in_its_local_hours(local, is_open):
    hours = [{"days": ["mon"], "from": "8:00", "to": "18:00"}, {"days": ["SAT"], "from": "22:00", "to": "06:00"}]
    assert tenant_of(timezone="Asia/Tokyo", hours=hours).is_open(parse(f"2030-01-{local}:00+09:00")) == is_open


def test_hours_that_open_at_24_00_open_at_the_end_of_their_day():
    tenant = tenant_of(timezone="Asia/Tokyo", hours=[{"days": ["MON"], "from": "24:00", "to": "06:00"}])
    opening = tenant.opens_after(parse("2030-01-07T12:00:00+09:00"))
    assert opening == parse("2030-01-08T00:00:00+09:00")
    assert tenant.is_open(opening) and not tenant.is_open(opening - 1)
