"""The days on which a calendar has no turn: public holidays, and dates that its writer skips."""

import re
import threading
import warnings
from bisect import bisect_left
from collections.abc import Sequence
from datetime import date
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import regex
from meerkatctl.core.values.text import check_count, quoted

if TYPE_CHECKING:
    from holidays import HolidayBase

MAX_SKIPPED = 100
YEARS = range(1969, 2202)  # a zone's date may lie just outside the years that a moment can have
ORDINARY_YEAR = 2027  # the package has data for it, whatever the place
_CATCHING_WARNINGS = threading.Lock()  # they are caught for the whole process
_DATE = r"\d{4}-\d\d-\d\d"
_SKIPPED = regex.lazy(rf"({_DATE})(?:\.\.({_DATE}))?", re.ASCII)


class DaysOff(NamedTuple):
    holidays: str | None
    skipped: tuple[tuple[date, date], ...]

    @classmethod
    def of(cls, holidays: str | None, skip_dates: Sequence[str]) -> "DaysOff":
        return cls(holidays, tuple(sorted(set(map(_span, skip_dates)))))

    @property
    def years(self) -> range:
        """Those in which it is known which days are off. A calendar has no turn in any other."""
        return _years_known(self.holidays) if self.holidays else YEARS

    def around(self, year: int) -> "DaysOff":
        """Without the stretches that are far from this year, so that its days are quicker to look up."""
        near = tuple((first, last) for first, last in self.skipped if first.year - 1 <= year <= last.year + 1)
        return DaysOff(self.holidays, near)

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
        advice = "give an ISO 3166 code, such as FR or US-NY, or a market, such as NYSE"
        raise Invalid(f"no holidays are known for {quoted(text)}; {advice}")
    return places[text.upper()]


@cache
def part_with_other_holidays(place: str) -> str | None:
    """One of a country's subdivisions whose holidays are not just the country's, if it has such."""
    parts = (part for part in _places().values() if part.startswith(f"{place}-"))
    return next((part for part in parts if _holidays(part, ORDINARY_YEAR) != _holidays(place, ORDINARY_YEAR)), None)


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

    countries = holidays.list_supported_countries() | holidays.list_supported_financial()
    parts = (f"{country}-{part}" for country, subdivisions in countries.items() for part in subdivisions)
    return {place.upper(): place for place in (*countries, *parts)}


@lru_cache(maxsize=1024)
def _holidays(place: str, year: int) -> frozenset[date]:
    return frozenset(_look_up(place, year)[0])


@cache
def _years_known(place: str) -> range:
    """The package states most places' years. Of India's it only warns, outside them."""

    def is_whole(year: int) -> bool:
        return _look_up(place, year)[1]

    stated, _ = _look_up(place, ORDINARY_YEAR)
    first = max(stated.start_year, YEARS.start)
    earlier, later = range(first, ORDINARY_YEAR), range(ORDINARY_YEAR, stated.end_year + 1)
    return range(
        first + bisect_left(earlier, True, key=is_whole),
        ORDINARY_YEAR + bisect_left(later, True, key=lambda year: not is_whole(year)),
    )


def _look_up(place: str, year: int) -> tuple["HolidayBase", bool]:
    """A year's holidays, and whether the package has them all."""
    import holidays

    code, _, subdivision = place.partition("-")
    of_place = holidays.financial_holidays if code in _markets() else holidays.country_holidays
    with _CATCHING_WARNINGS, warnings.catch_warnings(record=True, action="always") as caught:
        found = of_place(code, subdiv=subdivision or None, years=year)
    return found, not any("available only" in str(each.message) for each in caught)


@cache
def _markets() -> frozenset[str]:
    from holidays.registry import EntityLoader

    return frozenset(EntityLoader.get_financial_codes())
