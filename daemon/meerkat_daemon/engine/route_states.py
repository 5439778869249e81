"""The rates and breakers that bear on one step. For routes that have neither, it asks the database nothing."""

from collections import Counter
from collections.abc import Collection, Sequence

from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.delivery.call import Call
from meerkat_daemon.engine.endings import Ending
from meerkat_daemon.events import ConfigurationChanged
from meerkat_daemon.routes import queries as route_queries
from meerkatctl.core.routing import admission
from meerkatctl.core.routing.admission import FRESH, RouteState
from meerkatctl.core.routing.table import RoutingTable


class RouteStates:
    def __init__(
        self, tx: Transaction, table: RoutingTable, due: Collection[str], endings: Sequence[Ending], probe_wait: int
    ) -> None:
        """The answers are counted first, so that a step claims nothing more for a route that they make hold itself."""
        self._tx, self._routes, self._probe_wait = tx, table.routes, probe_wait
        self.busy: Collection[str] = ()  # another node's step holds their state, so they must wait for the next
        self._before: dict[str, RouteState] = {}
        self._states: dict[str, RouteState] = {}
        if not (stateful := table.stateful_routes):
            return
        answers = [
            each
            for each in endings
            if each.destination in stateful and admission.bears_on_state(self._routes[each.destination], each.outcome)
        ]
        claiming = stateful.intersection(due)
        changing = {key for key in claiming if self._routes[key].rate}
        changing |= {each.destination for each in answers if each.outcome and each.outcome.service == "away"}
        if concerned := claiming.union(each.destination for each in answers):
            self._before = route_queries.lock_unless_held(tx, concerned, changing)
            self._states, self.busy = dict(self._before), concerned - self._before.keys()
        for ending in answers:
            self._count(ending)

    def of(self, destination: str) -> RouteState:
        return self._states.get(destination, FRESH)

    def is_held(self, destination: str) -> bool:
        return destination in self._states and self._states[destination].breaker.held_since is not None

    def save(self, calls: Sequence[Call], now: int) -> None:
        if not self._states:
            return
        for key, count in Counter(call.spec.route_id for call in calls if call.spec.route_id in self._states).items():
            self._states[key] = admission.after_claims(
                self._routes[key], self._states[key], count, self._probe_wait, now
            )
        changed = {key: state for key, state in self._states.items() if state != self._before[key]}
        route_queries.save(self._tx, changed)
        if any(map(self._is_news, changed)):
            self._tx.events.append(ConfigurationChanged())

    def _is_news(self, route_id: str) -> bool:
        """Whether every node must hear of it, to hand back what it has claimed ahead. Under a rate it has none."""
        before, after = self._before[route_id], self._states[route_id]
        began_to_wait = after.asked.at != before.asked.at and not self._routes[route_id].rate
        return began_to_wait or after.breaker.held_since != before.breaker.held_since

    def _count(self, ending: Ending) -> None:
        state, route = self._states.get(ending.destination), self._routes[ending.destination]
        if state and ending.outcome and not ending.is_counted:
            self._states[route.id] = admission.after_answer(route, state, ending.outcome, self._probe_wait, ending.at)
