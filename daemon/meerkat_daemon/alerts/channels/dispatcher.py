"""Hands a message to its alert's channel."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from meerkat_daemon.alerts.channels import apprise_urls, causes
from meerkat_daemon.delivery.call import Call
from meerkat_daemon.delivery.http.front_door import FrontDoor
from meerkat_daemon.delivery.threads import on_its_own_thread
from meerkat_daemon.ids import new_run_id
from meerkat_daemon.vault.vault import Vault
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.messages import Receipt
from meerkatctl.core.alerting.resending import TIMEOUT, TRIED_FOR
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.routing import door
from meerkatctl.core.schedules.body import json_body
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.identifiers import turn_id
from meerkatctl.core.values import durations


@dataclass
class _Attempt:
    """A send to an Apprise URL. Its thread cannot be stopped, so it may go on after its time is up."""

    reached: set[str]
    receipt: Receipt | None = None

    @property
    def has_failed(self) -> bool:
        return self.receipt is not None and not self.receipt.delivered

    def run(self, url: str, incident: Incident) -> None:
        try:
            self.receipt = apprise_urls.send(url, incident, self.reached)
        except Exception as error:
            self.receipt = _failed(error)


class Channels:
    def __init__(self, front_door: FrontDoor, vault: Vault) -> None:
        self._front_door, self._vault = front_door, vault
        self._overdue: dict[tuple[str, str, str, int], _Attempt] = {}

    async def is_usable(self, url: str) -> bool:
        return await on_its_own_thread(partial(apprise_urls.is_usable, url))

    async def warnings(self, url: str) -> list[str]:
        return await on_its_own_thread(partial(apprise_urls.warnings, url))

    async def send(
        self,
        alert: Alert,
        configuration: Configuration,
        incident: Incident,
        made_at: int,
        attempt: int,
        reached: set[str],
    ) -> Receipt:
        """Makes one attempt. `reached` has the recipients that need no other, and gains those that take it."""
        try:
            if alert.route_id:
                return await self._post(alert, configuration, incident, made_at, attempt)
            if (secret := configuration.secrets.get(alert.url_secret or "")) is None:
                return Receipt(delivered=False, detail=f"the secret {alert.url_secret} is gone; set it again")
            url = self._vault.unseal(secret.sealed, secret.name)
            return await self._notify(url, incident, made_at, reached)
        except Exception as error:
            return _failed(error)

    async def _notify(self, url: str, incident: Incident, made_at: int, reached: set[str]) -> Receipt:
        """A message has one thread at most, and what an overdue one has delivered since is not sent again."""
        message = url, incident.id, incident.state, made_at
        attempt = self._overdue.pop(message, None)
        self._forget_overdue(made_before=made_at - 2 * TRIED_FOR)
        if attempt is None or attempt.has_failed:
            attempt = _Attempt(reached | (attempt.reached if attempt else set()))
            with suppress(TimeoutError):
                await asyncio.wait_for(on_its_own_thread(partial(attempt.run, url, incident)), TIMEOUT / 1000)
        if (receipt := attempt.receipt) is None:
            self._overdue[message] = attempt
        reached |= attempt.reached
        return receipt or Receipt(delivered=False, detail=causes.NO_ANSWER)

    def _forget_overdue(self, made_before: int) -> None:
        """Drops the ended attempts of old messages, which were tests, were given up or were sent by another node."""
        for message, attempt in list(self._overdue.items()):
            *_, made_at = message
            if made_at < made_before and attempt.receipt:
                del self._overdue[message]

    async def _post(
        self, alert: Alert, configuration: Configuration, incident: Incident, made_at: int, attempt: int
    ) -> Receipt:
        """Straight to the front door, so no hold, rate or breaker bears on it, and it bears on none."""
        spec = Spec(
            name=alert.name,
            route_id=alert.route_id or "",
            path=alert.path or "/",
            roles=alert.roles,
            body=json_body(incident),
            timeout=durations.to_iso(durations.spell(TIMEOUT)),
        )
        call = Call(
            schedule_key=0,
            schedule_id=incident.id,
            turn_id=turn_id(incident.id, made_at, incident.state),
            run_id=new_run_id(0, 0),
            attempt=attempt,
            due_at=made_at,
            spec=spec,
            configuration=configuration,
            carried=door.carried_by(spec, configuration),
        )
        outcome = await self._front_door.deliver(call)
        return Receipt(delivered=outcome.kind in ("done", "accepted"), detail=outcome.detail)


def _failed(error: Exception) -> Receipt:
    """Only its kind is told: the message could quote a URL or a header."""
    return Receipt(delivered=False, detail=f"it could not be sent ({type(error).__name__})")
