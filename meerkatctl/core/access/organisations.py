"""Organisations and their opening hours."""

from datetime import datetime, timedelta

from meerkatctl.core.errors import Invalid
from meerkatctl.core.timing.cron import WEEKDAYS
from meerkatctl.core.values import decoding, moments, regex, zones
from meerkatctl.core.values.names import each, own_id
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import check_choice, check_line, quoted

_TIME = regex.lazy(r"([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00")


class Hours(Wire, kw_only=True, rename={"opens": "from", "closes": "to"}):
    """A range that opens on each of `days`. If it closes no later than it opens, it closes on the day after."""

    days: list[str]
    opens: str
    closes: str

    def __str__(self) -> str:
        return f"{','.join(self.days)} {self.opens}-{self.closes}"


class Tenant(Wire, kw_only=True, omit_defaults=False):
    """An organisation, which flags and JSON call a tenant. Without hours it is always open. Its id is the path's."""

    id: str = ""
    name: str = ""
    timezone: str = "UTC"
    hours: list[Hours] = []

    def is_open(self, now: int) -> bool:
        """Whether `now`, in milliseconds since the epoch, is within its opening hours."""
        if not self.hours:
            return True
        local = moments.to_datetime(now, zones.zone(self.timezone))
        time, today, yesterday = f"{local:%H:%M}", WEEKDAYS[local.isoweekday() % 7], WEEKDAYS[local.weekday()]
        for hours in self.hours:
            overnight = hours.closes <= hours.opens
            if today in hours.days and hours.opens <= time and (overnight or time < hours.closes):
                return True
            if overnight and yesterday in hours.days and time < hours.closes:
                return True
        return False

    def opens_after(self, now: int) -> int:
        """When it next opens. It must have hours."""
        zone = zones.zone(self.timezone)
        days = (moments.to_datetime(now, zone).date() + timedelta(days=ahead) for ahead in range(8))
        openings = (
            moments.from_datetime(datetime(day.year, day.month, day.day, tzinfo=zone) + _since_midnight(hours.opens))
            for day in days
            for hours in self.hours
            if WEEKDAYS[day.isoweekday() % 7] in hours.days
        )
        return min(moment for moment in openings if moment > now)


def read_tenant(tenant_id: str, fields: decoding.Fields) -> Tenant:
    tenant = decoding.read_fields(fields, Tenant, _CHECKS)
    tenant.id = own_id(tenant_id, tenant.id)
    tenant.name = tenant.name or tenant.id
    return tenant


def _since_midnight(time: str) -> timedelta:
    """A time of day as a length, because no `datetime` can hold 24:00."""
    return timedelta(hours=int(time[:2]), minutes=int(time[3:]))


def _check_hours(hours: Hours) -> Hours:
    if not hours.days:
        raise Invalid('a range has no days; name some, such as ["MON", "TUE"]')
    days = [check_choice(day, WEEKDAYS) for day in dict.fromkeys(map(str.upper, hours.days))]
    return Hours(days=days, opens=_check_time(hours.opens), closes=_check_time(hours.closes))


def _check_time(text: str) -> str:
    if not _TIME.fullmatch(text):
        raise Invalid(f"{quoted(text)} is not a time of day; write it like 08:00")
    return text.zfill(5)


_CHECKS: decoding.Checks = {
    "name": lambda text: check_line(text, 200),
    "timezone": lambda name: str(zones.zone(name)),
    "hours": each(_check_hours),
}
