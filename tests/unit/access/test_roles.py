import pytest

from meerkatctl.core.access.roles import Role, check_no_cycle, read_role
from meerkatctl.core.errors import Invalid
from meerkatctl.core.targets.sessions import read_identity
from tests.support.configuration import ROLES


def test_a_cycle_of_roles_is_named():
    with pytest.raises(Invalid, match="admin implies fetch implies owner"):
        check_no_cycle(ROLES | {"fetch": Role(name="fetch", implies=["owner"])})


@pytest.mark.parametrize("read", [read_role, read_identity])
def test_a_bad_name_is_refused_under_its_own_field(read):
    with pytest.raises(Invalid) as refused:
        read("a,b", {})
    assert refused.value.field == "name"
