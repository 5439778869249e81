"""Hands each call to its kind of target, past that target's role rule."""

from collections.abc import Callable, Mapping

from meerkat_daemon.delivery.call import Call
from meerkat_daemon.delivery.http.front_door import FrontDoor
from meerkat_daemon.delivery.local.launchers import Launchers
from meerkat_daemon.delivery.local.runnables import Runnable, Runnables
from meerkat_daemon.delivery.sessions.registry import SessionRegistry
from meerkat_daemon.ids import new_session_id
from meerkat_daemon.runtime.settings import Launcher
from meerkatctl.core import outcomes
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.routing import door
from meerkatctl.core.targets.kinds import Target, holder_of
from meerkatctl.core.targets.placement import Place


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

    def session_for(self, target: Target, place: Place) -> str | None:
        if place.missing or not (local := target.host_local) or target.runnable:
            return place.session
        return new_session_id(local) if target.helper else self._lasting_sessions[local]

    async def deliver(self, call: Call) -> Outcome | None:
        target = call.spec.target
        if target is None:
            return await self._front_door.deliver(call)
        if call.missing:
            return outcomes.missing(call.missing)
        local = self._local.get(target.host_local or "")
        rule = (
            (target.host_local or "", local.roles)
            if local
            else door.identity_rule(holder_of(call.session or ""), call.configuration)
        )
        if refusal := door.refusal_of_target(call.spec, rule, call.configuration, self._now()):
            return refusal
        if isinstance(local, Runnable):
            return await self._runnables.deliver(call, local)
        if local:
            return await self._launchers.deliver(
                call, target.launcher or target.helper or "", local, once=bool(target.helper)
            )
        await self._registry.hand_over(call)
        return None
