"""Running a schedule now. A single date that was not done sends its own turn again."""

from meerkat_daemon.operations.operation import Operation, writes
from meerkat_daemon.schedules.use_cases import reach
from meerkat_daemon.turns.queries import record
from meerkatctl.core import lifecycle
from meerkatctl.core.schedules.state import Schedule


@writes
def run_now(op: Operation, schedule_id: str) -> Schedule:
    with reach.changing(op, schedule_id) as schedule:
        lifecycle.run_now(schedule, op.now, record.last_not_done(op.tx, schedule.key) if schedule.spec.at else None)
    op.audit("schedule.run", (schedule.id, schedule.spec.name))
    return schedule
