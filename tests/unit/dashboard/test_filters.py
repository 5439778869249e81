import pytest

from meerkat_tui.listing import parse_filter, spell_filter


@pytest.mark.parametrize("text", ['a=1 b=~^x\\d c="d e" route:r tenant:t state:failing,paused', '"a=b c"', "name"])
def test_a_filter_reads_back(text):
    assert spell_filter(parse_filter(text)) == text
