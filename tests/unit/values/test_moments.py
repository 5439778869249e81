from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.values import moments


@given(st.integers(0, moments.LATEST))
def test_a_moment_survives_both_spellings(moment):
    assert moments.parse(moments.rfc3339(moment)) == moments.parse(moments.exact_seconds(moment)) == moment
