import pytest

from meerkatctl.core.access.roles import Role, check_no_cycle
from meerkatctl.core.errors import Invalid
from tests.support.configuration import ROLES


def test_a_cycle_of_roles_is_named():
    with pytest.raises(Invalid, match="admin implies fetch implies owner"):
        check_no_cycle(ROLES | {"fetch": Role(name="fetch", implies=["owner"])})
