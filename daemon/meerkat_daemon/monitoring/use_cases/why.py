"""Gathers what bears on one schedule, so that the core can explain it."""

from meerkat_daemon.alerts.use_cases import incidents
from meerkat_daemon.db import nodes
from meerkat_daemon.operations.operation import Operation, reads
from meerkat_daemon.replays.queries import batch_turns
from meerkat_daemon.routes import queries as route_queries
from meerkat_daemon.schedules.queries import versions as stored_versions
from meerkat_daemon.schedules.use_cases import reach
from meerkat_daemon.sessions import queries as session_queries
from meerkat_daemon.turns.queries import record
from meerkatctl.core.explaining import why
from meerkatctl.core.targets import placement
from meerkatctl.core.wire import Why


@reads
def explain(op: Operation, schedule_id: str) -> Why:
    found, node, configuration = reach.schedule(op, schedule_id), op.resources.node, op.configuration
    place = None
    if found.spec.target:
        roles = configuration.effective_roles(found.spec)
        place = placement.place(
            found.spec.to, session_queries.roster(op.tx), configuration, node.observer(op.now), roles
        )
    reads_alerts = op.actor.token.opens("viewer")
    around = why.Surroundings(
        configuration=configuration,
        load=op.resources.load(),
        nodes=nodes.listed(op.tx, node.id, node.trouble, node.notice),
        place=place,
        policy=op.policy_of(found),
        route_state=route_queries.of(op.tx, found.spec.route_id),
        replays_waiting=batch_turns.waiting_for(op.tx, found.key),
        unsettled=record.unsettled(op.tx, found.key),
        versions=stored_versions.of(op.tx, found.key),
        incidents=incidents.of_schedule(op, found.key) if reads_alerts else (),
        alerts=list(op.visible.alerts.values()) if reads_alerts else (),
    )
    return why.explain(found, around, op.now)
