"""Questions about all the schedules at once. Each may read much, so none keeps a short read waiting."""

from itertools import islice

from meerkat_daemon.services import reach
from meerkat_daemon.services.operation import Operation, scans
from meerkat_daemon.store import counts, search, survey
from meerkat_daemon.store.pages import Paging
from meerkat_daemon.store.selection import Selection
from meerkatctl.core.explaining import fleet, forecast
from meerkatctl.core.schedules.filters import Filter, Order
from meerkatctl.core.values.durations import HOUR
from meerkatctl.core.wire import Failure, ForecastMinute, ListPosition, Traffic

_RECENT_RUNS = 10_000


@scans
def calls_to_come(op: Operation, wanted: Filter, within: int) -> list[ForecastMinute]:
    now = op.now
    until = forecast.horizon(now, within)
    armed = survey.armed(op.tx, Selection(wanted, op.reach), until)
    return forecast.by_minute((schedule for _, schedule in armed), now, until, op.tx.while_wanted)


@scans
def keys_due(op: Operation, wanted: Filter, minute: int, limit: int) -> list[int]:
    """Of the schedules that the forecast counts in the minute that holds this moment."""
    now, until = op.now, forecast.horizon(minute, 0)
    armed = survey.armed(op.tx, Selection(wanted, op.reach), until)
    return list(islice((key for key, schedule in armed if forecast.calls_in(schedule, now, until)), limit))


@scans
def failures(op: Operation) -> list[Failure]:
    return fleet.failures(survey.failing(op.tx))


@scans
def traffic(op: Operation) -> list[Traffic]:
    return fleet.traffic(
        op.configuration.routes,
        schedules=counts.by_destination(op.tx),
        failing=counts.failing_by_destination(op.tx),
        in_flight=counts.open_runs_by_destination(op.tx),
        recent=survey.recent_runs(op.tx, op.now - HOUR, _RECENT_RUNS),
    )


@scans
def position(op: Operation, schedule_id: str, wanted: Filter, order: Order) -> ListPosition:
    key = reach.entry(op, schedule_id).key
    keys = search.find(op.tx, Selection(wanted, op.reach), order, Paging()).items
    return ListPosition(place=keys.index(key) + 1 if key in keys else None, total=len(keys))
