from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.timing import calendars


def written(expression, timezone="UTC", **fields):
    return Spec(name="job", cron=expression, timezone=timezone, **fields)


def calendar(expression, timezone="UTC", **fields):
    return calendars.calendar(written(expression, timezone, **fields))
