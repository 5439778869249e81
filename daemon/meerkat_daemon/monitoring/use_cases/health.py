"""How the installation and this node stand."""

from collections import Counter
from typing import get_args

from meerkat_daemon.alerts.queries import outbox, watched
from meerkat_daemon.alerts.use_cases import incidents
from meerkat_daemon.db import faults, nodes
from meerkat_daemon.db.pages import Paging
from meerkat_daemon.monitoring import queries
from meerkat_daemon.operations.operation import Operation, Resources, reads
from meerkat_daemon.routes import use_cases as route_use_cases
from meerkat_daemon.schedules.queries import counts
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.schedules.queries.tally import Reached
from meerkat_daemon.sessions.use_cases import sessions
from meerkat_daemon.turns.queries import backlog, owed, record
from meerkatctl.core.access.reach import EVERYTHING
from meerkatctl.core.alerting import mutes
from meerkatctl.core.alerting.incidents import OVERDUE_AFTER
from meerkatctl.core.errors import Unavailable
from meerkatctl.core.explaining import attention
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.schedules.state import ScheduleState
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.values.durations import DAY, SECOND
from meerkatctl.core.values.moments import seconds
from meerkatctl.core.wire import Status
from meerkatctl.version import __version__

_MAX_SERIES = 1000


async def check_ready(resources: Resources) -> None:
    await resources.store.probe()
    if trouble := resources.node.trouble:  # a full or damaged disk still answers some reads
        raise Unavailable(trouble)


@reads
def status(op: Operation) -> Status:
    tx, node, restored_at = op.tx, op.resources.node, op.configuration.past.restored_at
    reached, visible = Reached(tx, op.reach), op.visible
    by_state, within = reached.by_state(), reached.of_status()
    failing = _by_route(counts.failing_by_destination(tx, within))
    undone = _by_route(record.by_destination(tx, "undone", within, op.now - DAY))
    is_recent = restored_at is not None and restored_at >= op.configuration.kept_since(op.now)
    excused = route_use_cases.making_turns_wait(op)
    found = Status(
        version=__version__,
        database=op.resources.store.dialect.kind,
        internal_url=op.resources.internal_url,
        perimeter=op.actor.token.perimeter,
        token_id=op.actor.token.id,
        counts={state: by_state[state] for state in get_args(ScheduleState)},
        nodes=nodes.listed(tx, node.id, node.trouble, node.notice),
        attached=sorted({each.identity for each in sessions.within_reach(op) if each.state == "attached"}),
        overdue=owed.overdue(tx, op.now - SECOND, excused, within),
        faulty=faults.listed(tx, within),
        failing=failing.total(),
        failing_by_route=dict(failing),
        undone=undone.total(),
        undone_by_route=dict(undone),
        unknown=sum(record.by_destination(tx, "unknown", within).values()),
        restored_at=seconds(restored_at) if is_recent else None,
        backlog=backlog.by_route(tx, op.now, within),
        alerts=sum(1 for it in op.configuration.alerts.values() if it.name in visible.alerts or not it.match),
        mutes=[mute for mute in visible.mutes.values() if mutes.is_in_force(mute, op.now)],
        holds=route_use_cases.holds_by_route(op),
        silent=watched.by_destination(tx, Selection(Filter(), EVERYTHING), watched.SILENT & within).total(),
        incidents=list(incidents.page(op, Paging(limit=100), with_resolved=False).items),
        undelivered=[each for each in outbox.undelivered(tx) if each.alert in visible.alerts],
    )
    long_overdue = found.overdue and owed.overdue(tx, op.now - OVERDUE_AFTER, excused, within)
    found.attention = attention.concerns(found, long_overdue, op.now)
    return found


@reads
def last_successes(op: Operation) -> list[tuple[str, str, int]]:
    """The id, the name and the last success of schedules that have `expectWithin`. With none yet, it is 0."""
    found = queries.expecting(op.tx, Reached(op.tx, op.reach), _MAX_SERIES)
    return [(each.id, each.spec.name, each.status.last_success_at or 0) for each in found]


@reads
def shared_routes(op: Operation) -> set[str]:
    """Those whose counts would tell of schedules that the token does not reach."""
    return set(map(route_label, Reached(op.tx, op.reach).shared_destinations()))


def _by_route(by_destination: dict[str, int]) -> Counter[str]:
    found = Counter[str]()
    for destination, count in by_destination.items():
        found[route_label(destination)] += count
    return found
