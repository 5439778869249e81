"""A calendar's turns as they were at one time, so that they can still be counted after an edit."""

from collections.abc import Iterator
from itertools import takewhile

from msgspec import Struct

from meerkatctl.core.timing.calendars import Passed, Written, calendar


class Series(Struct, omit_defaults=True, gc=False):
    """A calendar's fields, and the jitter by which each turn follows its firing."""

    cron: str | None
    timezone: str | None
    holidays: str | None = None
    skip_dates: list[str] = []
    every_weeks: int | None = None
    start_at: int | None = None
    offset: int = 0
    rrule: str | None = None

    @classmethod
    def of(cls, written: Written, offset: int) -> "Series":
        return cls(
            written.cron,
            written.timezone,
            written.holidays,
            written.skip_dates,
            written.every_weeks,
            written.start_at,
            offset,
            written.rrule,
        )

    def first_from(self, moment: int) -> int | None:
        firing = calendar(self).after(moment - self.offset - 1)
        return None if firing is None else firing + self.offset

    def passed(self, first: int, until: int) -> Passed:
        """The turns from `first`, which is one, up to and including `until`."""
        passed = calendar(self).passed(first - self.offset, until - self.offset)
        return passed._replace(latest=passed.latest + self.offset)

    def between(self, since: int, until: int) -> Iterator[int]:
        turns = (firing + self.offset for firing in calendar(self).firings(since - self.offset - 1))
        return takewhile(lambda turn: turn <= until, turns)
