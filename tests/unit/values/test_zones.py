import pytest

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import zones


@pytest.mark.parametrize("name", ["Europe", "localtime", "../etc/passwd", "Europe/Pariss", ""])
def test_a_zone_must_be_on_the_list(name):
    with pytest.raises(Invalid, match="not a time zone"):
        zones.zone(name)
