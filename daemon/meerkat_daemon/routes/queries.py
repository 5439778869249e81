"""What the nodes share of each route that has a rate or a breaker."""

from collections.abc import Collection, Mapping

from meerkat_daemon.db.dialects.base import Values
from meerkat_daemon.db.tables import RouteStateRow, RouteStates
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkatctl.core.routing.admission import FRESH, RouteState
from meerkatctl.core.routing.breaker import Breaker
from meerkatctl.core.routing.rates import Pace
from meerkatctl.core.routing.retry_after import AskedWait

_SELECT = f"SELECT {', '.join(RouteStateRow.__struct_fields__)} FROM route_state"


def every(tx: Transaction) -> dict[str, RouteState]:
    return _decoded(tx.sql(_SELECT))


def of(tx: Transaction, route_id: str) -> RouteState:
    return _decoded(tx.sql(f"{_SELECT} WHERE route_id = ?", route_id)).get(route_id, FRESH)


def lock_unless_held(tx: Transaction, routes: Collection[str], changing: Collection[str]) -> dict[str, RouteState]:
    """Reads these routes' states, and locks those that are `changing` or have counted a failure.

    The others are only read, so nodes seldom meet here. It never waits: a row that another holds is left out.
    """
    among = f"route_id IN (SELECT route_id FROM {tx.given(route_id=str)})"
    asked = as_json([[each] for each in routes])
    read = tx.send(f"{_SELECT} WHERE {among}", asked)
    locking = f"{_SELECT} WHERE {among} AND (failures > 0 OR {among}) {tx.dialect.lock_any_or_skip}"
    locked = _decoded(tx.sql(locking, asked, as_json([[each] for each in changing])))
    seen = _decoded(read.rows)
    if missing := sorted(set(routes) - seen.keys()):
        tx.insert([_row(each, FRESH) for each in missing], "DO NOTHING")
        return lock_unless_held(tx, routes, changing)
    return {key: state for key, state in seen.items() if not (state.breaker.failures or key in changing)} | locked


def save(tx: Transaction, states: Mapping[str, RouteState]) -> None:
    tx.update([_row(route_id, state) for route_id, state in states.items()])


def reset_breaker(tx: Transaction, route_id: str) -> None:
    tx.run(RouteStates.update(**Breaker()._asdict()).where(RouteStates.route_id == route_id))


def end_asked_wait(tx: Transaction, route_id: str) -> None:
    tx.run(RouteStates.update(asked_at=0, asked_until=0, asked_detail="").where(RouteStates.route_id == route_id))


def forget(tx: Transaction, route_id: str) -> None:
    tx.run(RouteStates.delete().where(RouteStates.route_id == route_id))


def _row(route_id: str, state: RouteState) -> RouteStateRow:
    pace, breaker, asked = state
    of_wait = {f"asked_{name}": value for name, value in asked._asdict().items()}
    return RouteStateRow(route_id, pace.at, pace.calls, **breaker._asdict(), **of_wait)


def _decoded(found: list[Values]) -> dict[str, RouteState]:
    return {
        row.route_id: RouteState(
            Pace(row.paced_at, row.paced_calls),
            Breaker(row.failures, row.held_since, row.tried_at, row.probe_wait, row.detail),
            AskedWait(row.asked_at, row.asked_until, row.asked_detail),
        )
        for row in (RouteStateRow(*values) for values in found)
    }
