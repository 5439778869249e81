from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.values import durations


@given(st.integers(0, durations.MAX_DURATION))
def test_a_duration_survives_both_spellings(length):
    text = durations.spell(length)
    assert durations.parse(text) == durations.parse_iso(durations.to_iso(text)) == length
