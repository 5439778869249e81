"""When turns fall due, worked out with none of the daemon's code. Moments are milliseconds.

A new kind of calendar needs `fields`, `after`, `in_zone` and a place in `CALENDARS`.
"""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
ZONES = ("UTC", "America/New_York", "Asia/Tokyo")  # no clock changes in the weeks that a story lasts
_FIRST_DAY = date(2020, 1, 1)


def text(moment):
    return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=moment)).isoformat().replace("+00:00", "Z")


def moment_of(written):
    return round(datetime.fromisoformat(written).timestamp() * 1000)


@dataclass(frozen=True)
class Date:
    at: int

    def fields(self):
        return {"at": text(self.at)}


@dataclass(frozen=True)
class Cadence:
    every: int

    def fields(self):
        return {"every": f"PT{self.every // MINUTE}M"}


@dataclass(frozen=True)
class Calendar:
    minute: int
    hours: tuple[int, ...]
    weekday: str = "*"
    zone: str = "UTC"

    def fields(self):
        hours = "*" if len(self.hours) == 24 else ",".join(map(str, self.hours))
        return {"cron": f"{self.minute} {hours} * * {self.weekday}", "timezone": self.zone}

    def after(self, moment):
        today = self._local(moment)
        for day in (today + timedelta(days=days) for days in count()):
            if self._has_turns_on(day.date()):
                for hour in self.hours:
                    turn = int(day.replace(hour=hour, minute=self.minute, second=0).timestamp()) * 1000
                    if turn > moment:
                        return turn
        return None

    def between(self, since, until):
        while (since := self.after(since)) and since <= until:
            yield since

    def in_zone(self, zone):
        return replace(self, zone=zone)

    def same_place(self, moment, zone):
        """The moment at which another zone's clocks show the same. One that fires every hour keeps to real time."""
        if len(self.hours) == 24:
            return moment
        return int(self._local(moment).replace(tzinfo=ZoneInfo(zone)).timestamp()) * 1000

    def _has_turns_on(self, day):
        return self.weekday in ("*", f"{day:%a}".upper())

    def _local(self, moment):
        return datetime.fromtimestamp(moment // 1000, ZoneInfo(self.zone))


@dataclass(frozen=True)
class Recurrence(Calendar):
    """Every so many days from one that is ten years past, and perhaps only until one."""

    interval: int = 1
    last_day: date | None = None

    def fields(self):
        rule = f"FREQ=DAILY;INTERVAL={self.interval}"
        rule += f";BYHOUR={','.join(map(str, self.hours))}" if len(self.hours) > 1 else ""
        if self.last_day:
            rule += f";COUNT={((self.last_day - _FIRST_DAY).days // self.interval + 1) * len(self.hours)}"
        start = f"{_FIRST_DAY:%Y%m%d}T{self.hours[0]:02}{self.minute:02}00"
        return {"rrule": f"DTSTART;TZID={self.zone}:{start}\nRRULE:{rule}"}

    def after(self, moment):
        turn = super().after(moment)
        return None if self.last_day and self._local(turn).date() > self.last_day else turn

    def _has_turns_on(self, day):
        return (day - _FIRST_DAY).days % self.interval == 0


CALENDARS = (
    Calendar(15, tuple(range(24))),
    Calendar(5, (3, 11, 19)),
    Calendar(5, (4, 12, 20)),
    Calendar(30, (13,)),
    Calendar(0, (9,)),
    Calendar(0, (9,), "TUE"),
    Recurrence(45, tuple(range(24))),
    Recurrence(20, (14,), interval=2),
    Recurrence(10, (1, 13, 17), interval=3),
    Recurrence(40, (6, 15, 22), last_day=date(2030, 1, 9)),
)
