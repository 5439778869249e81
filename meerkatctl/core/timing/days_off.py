"""The days on which a calendar has no turn: public holidays, and dates that its writer skips."""

import re
import warnings
from collections.abc import Sequence
from datetime import date
from functools import cache, lru_cache
from typing import NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import check_count, quoted

MAX_SKIPPED = 100
LAST_YEAR_OF_HOLIDAYS = 2100  # the holidays package knows none after it
_DATE = r"\d{4}-\d\d-\d\d"
_SKIPPED = re.compile(rf"({_DATE})(?:\.\.({_DATE}))?", re.ASCII)


class DaysOff(NamedTuple):
    holidays: str | None
    skipped: tuple[tuple[date, date], ...]

    @classmethod
    def of(cls, holidays: str | None, skip_dates: Sequence[str]) -> "DaysOff":
        return cls(holidays, tuple(sorted(set(map(_span, skip_dates)))))

    def span_around(self, day: date) -> tuple[date, date] | None:
        """The first and the last day of a stretch off that holds this one."""
        for first, last in self.skipped:
            if first <= day <= last:
                return first, last
        return (day, day) if self.holidays and day in _holidays(self.holidays, day.year) else None


def check_holidays(text: str) -> str:
    """Returns it as the package spells it."""
    places = _places()
    if text.upper() not in places:
        raise Invalid(f"no holidays are known for {quoted(text)}; give an ISO 3166 code, such as FR or US-NY")
    return places[text.upper()]


def check_skip_dates(texts: list[str]) -> list[str]:
    check_count(len(texts), MAX_SKIPPED)
    DaysOff.of(None, texts)
    return list(dict.fromkeys(texts))


def _span(text: str) -> tuple[date, date]:
    if not (match := _SKIPPED.fullmatch(text)):
        raise Invalid(f"{quoted(text)} is not a date; write 2030-12-24, or a range such as 2030-12-24..2030-12-31")
    try:
        first, last = date.fromisoformat(match[1]), date.fromisoformat(match[2] or match[1])
    except ValueError as error:
        raise Invalid(f"{quoted(text)} is not a real date ({error}); write it like 2030-12-24") from None
    if last < first:
        raise Invalid(f"{quoted(text)} ends before it begins; put the earlier date first")
    if first.year < 1970 or last.year > 2200:
        raise Invalid(f"{quoted(text)} is not between the years 1970 and 2200; correct its year")
    return first, last


@cache
def _places() -> dict[str, str]:
    import holidays  # slow to import, and most calendars have none

    countries = holidays.list_supported_countries()
    parts = (f"{country}-{part}" for country, subdivisions in countries.items() for part in subdivisions)
    return {place.upper(): place for place in (*countries, *parts)}


@lru_cache(maxsize=1024)
def _holidays(place: str, year: int) -> frozenset[date]:
    import holidays

    country, _, subdivision = place.partition("-")
    with warnings.catch_warnings(action="ignore"):  # it warns of years whose lunar dates it only estimates
        return frozenset(holidays.country_holidays(country, subdiv=subdivision or None, years=year))
