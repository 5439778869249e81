"""Hands each call to the front door, a session, a launcher or a runnable, if it meets the role rule there."""

from collections.abc import Callable, Mapping

from meerkat_daemon.delivery.call import Call
from meerkat_daemon.delivery.http.front_door import FrontDoor
from meerkat_daemon.delivery.local.launchers import Launcher, Launchers
from meerkat_daemon.delivery.local.runnables import Runnable, Runnables
from meerkat_daemon.delivery.sessions.registry import SessionRegistry
from meerkat_daemon.ids import new_session_id
from meerkatctl.core import outcomes
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing import door
from meerkatctl.core.targets.destinations import (
    Destination,
    ToHelper,
    ToLauncher,
    holder_of,
    launcher_offer,
    offer_needed,
)
from meerkatctl.core.targets.directory import RoleRule
from meerkatctl.core.targets.placement import Place
from meerkatctl.system.caller import CallLost


class Dispatcher:
    def __init__(
        self,
        front_door: FrontDoor,
        registry: SessionRegistry,
        launchers: Launchers,
        runnables: Runnables,
        local: Mapping[str, Launcher | Runnable],
        now: Callable[[], int],
    ) -> None:
        self._front_door, self._registry = front_door, registry
        self._launchers, self._runnables = launchers, runnables
        self._local, self._now = local, now
        self._lasting_sessions = {name: new_session_id(name) for name in local}

    def is_connected(self, session_id: str) -> bool:
        return session_id in self._registry.connections

    def session_for(self, to: Destination, place: Place) -> str | None:
        match to:
            case ToHelper(_, launcher) if not place.missing:
                return new_session_id(launcher_offer(launcher))
            case ToLauncher(launcher) if not place.missing:
                return self._lasting_sessions[launcher_offer(launcher)]
        return place.session

    async def deliver(self, call: Call) -> Outcome | None:
        if call.spec.target is None:
            try:
                return await self._front_door.deliver(call)
            except CallLost:
                return None
        if call.missing:
            return outcomes.missing(call.missing)
        to = call.spec.to
        offer = offer_needed(to) or ""
        local = self._local.get(offer)
        rule = RoleRule(offer, local.roles) if local else call.configuration.role_rule(holder_of(call.session or ""))
        if refusal := door.refusal_of_target(call.spec, rule, call.configuration, self._now()):
            return refusal
        if isinstance(local, Runnable):
            return await self._runnables.deliver(call, local)
        if local and isinstance(to, ToLauncher | ToHelper):
            return await self._launchers.deliver(call, to.launcher, local, once=isinstance(to, ToHelper))
        await self._registry.hand_over(call)
        return None
