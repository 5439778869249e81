"""Questions about all the schedules at once. Each may read much, so none keeps a short read waiting."""

from itertools import islice

from meerkat_daemon.monitoring import queries
from meerkat_daemon.operations.operation import Operation, scans
from meerkat_daemon.schedules.queries import counts
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.schedules.queries.tally import Reached
from meerkatctl.core.explaining import fleet, forecast
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.values.durations import HOUR
from meerkatctl.core.wire import Failure, ForecastMinute, Traffic

_RECENT_RUNS = 10_000


@scans
def calls_to_come(op: Operation, wanted: Filter, within: int) -> list[ForecastMinute]:
    now = op.now
    until = forecast.horizon(now, within)
    armed = queries.armed(op.tx, Selection(wanted, op.reach), until)
    return forecast.by_minute((schedule for _, schedule in armed), now, until, op.tx.while_wanted)


@scans
def keys_due(op: Operation, wanted: Filter, minute: int, limit: int) -> list[int]:
    """Of the schedules that the forecast counts in the minute that holds this moment."""
    now, until = op.now, forecast.horizon(minute, 0)
    armed = queries.armed(op.tx, Selection(wanted, op.reach), until)
    return list(islice((key for key, schedule in armed if forecast.calls_in(schedule, now, until)), limit))


@scans
def failures(op: Operation) -> list[Failure]:
    reached = Reached(op.tx, op.reach)

    def count_others(destination: str, tenant_id: str) -> int:
        its_own = Reached(op.tx, op.reach._replace(tenant_id=tenant_id))
        return reached.by_destination()[destination] - its_own.by_destination()[destination]

    return fleet.failures(queries.failing(op.tx, reached.of_status()), count_others)


@scans
def traffic(op: Operation) -> list[Traffic]:
    reached = Reached(op.tx, op.reach)
    within = reached.of_status()
    return fleet.traffic(
        op.visible.routes,
        schedules=reached.by_destination(),
        failing=counts.failing_by_destination(op.tx, within),
        in_flight=counts.open_runs_by_destination(op.tx, within),
        recent=queries.recent_runs(op.tx, within, op.now - HOUR, _RECENT_RUNS),
    )
