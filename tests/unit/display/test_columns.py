from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from meerkatctl.display.columns import GAP, Column, cut_in_the_middle, share

COLUMNS = Column("NAME", is_name=True), Column("ROUTE", 2), Column("RULE", 1), Column("NEXT")


def test_the_other_columns_give_way_before_a_name_does():
    assert share(COLUMNS, [40, 30, 30, 6], 200) == [40, 30, 30, 6]
    assert share(COLUMNS, [40, 30, 30, 6], 92) == [40, 20, 20, 6]
    assert share(COLUMNS, [40, 30, 30, 6], 70) == [40, 20, 0, 6]
    assert share(COLUMNS, [40, 30, 30, 6], 50) == [32, 8, 0, 6]


@given(st.lists(st.integers(1, 200), min_size=3, max_size=3), st.integers(40, 250))
def test_the_columns_fit(wanted, room):
    widths = share(COLUMNS, [*wanted, 6], room)
    assert sum(width + GAP for width in widths if width) - GAP <= room
    assert widths[0] and widths[3] == 6


def test_a_name_keeps_both_its_ends():
    assert cut_in_the_middle("billing-expire-sessions-0042", 16, len) == "billing…ons-0042"


@given(st.text("ab日本", max_size=40), st.integers(1, 30))
def test_a_cut_name_fits_however_wide_its_letters(name, width):
    assert cell_len(cut_in_the_middle(name, width, cell_len)) <= width
