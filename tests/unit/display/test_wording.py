from meerkatctl.display import wording


def test_words_say_that_either_day_field_matches():
    assert (
        wording.calendar("30 2 1 * SUN", "UTC") == "at 02:30, on day 1 of the month, and at 02:30, only on Sunday (UTC)"
    )
