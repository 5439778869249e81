"""How the installation and this node stand."""

from collections import Counter
from typing import get_args

from meerkat_daemon.services.operation import Operation, Resources, reads
from meerkat_daemon.store import agenda, counts, faults, nodes, route_states, sessions, tally, undone
from meerkatctl.core.errors import Unavailable
from meerkatctl.core.routing import admission
from meerkatctl.core.routing.admission import FRESH
from meerkatctl.core.schedules.state import ScheduleState
from meerkatctl.core.targets.destinations import route_label
from meerkatctl.core.values.durations import DAY, SECOND
from meerkatctl.core.wire import Status
from meerkatctl.version import __version__

_OVERDUE_AFTER = SECOND


async def check_ready(resources: Resources) -> None:
    await resources.store.probe()
    if trouble := resources.node.trouble:  # a full or damaged disk still answers some reads
        raise Unavailable(trouble)


@reads
def status(op: Operation) -> Status:
    tx, node = op.tx, op.resources.node
    by_state, failing = tally.counts(tx), Counter[str]()
    for destination, count in counts.failing_by_destination(tx).items():
        failing[route_label(destination)] += count
    table, states, now = op.configuration, route_states.every(tx), op.now
    shaped = {key: states.get(key, FRESH) for key in table.stateful_routes.union(table.holds) if key in table.routes}
    holds = {key: admission.hold_of(key, table, state, now) for key, state in sorted(shaped.items())}
    excused = {key for key, state in shaped.items() if admission.makes_turns_wait(table.routes[key], table, state, now)}
    return Status(
        version=__version__,
        database=op.resources.store.dialect.kind,
        internal_url=op.resources.internal_url,
        perimeter=op.actor.token.perimeter,
        counts={state: by_state[state] for state in get_args(ScheduleState)},
        nodes=nodes.listed(tx, node.id, node.trouble),
        attached=sorted({each.identity for each in sessions.listed(tx) if each.state == "attached"}),
        overdue=agenda.overdue(tx, now - _OVERDUE_AFTER, excused),
        faulty=faults.listed(tx),
        failing=failing.total(),
        failing_by_route=dict(failing),
        undone=undone.count_since(tx, now - DAY),
        holds={key: hold for key, hold in holds.items() if hold},
    )
