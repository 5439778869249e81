"""Hands a message to its alert's channel."""

from functools import partial

from meerkat_daemon.alerts.channels import apprise_urls
from meerkat_daemon.delivery.call import Call
from meerkat_daemon.delivery.http.front_door import FrontDoor
from meerkat_daemon.delivery.threads import on_its_own_thread
from meerkat_daemon.ids import new_run_id
from meerkat_daemon.vault.vault import Vault
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.messages import TIMEOUT, Receipt
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.routing import door
from meerkatctl.core.schedules.body import json_body
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.identifiers import turn_id
from meerkatctl.core.values import durations


class Channels:
    def __init__(self, front_door: FrontDoor, vault: Vault) -> None:
        self._front_door, self._vault = front_door, vault

    async def is_usable(self, url: str) -> bool:
        return await on_its_own_thread(partial(apprise_urls.is_usable, url))

    async def send(
        self, alert: Alert, configuration: Configuration, incident: Incident, made_at: int, attempt: int
    ) -> Receipt:
        try:
            if alert.route_id:
                return await self._post(alert, configuration, incident, made_at, attempt)
            if (secret := configuration.secrets.get(alert.url_secret or "")) is None:
                return Receipt(delivered=False, detail=f"the secret {alert.url_secret} is gone; set it again")
            url = self._vault.unseal(secret.sealed, secret.name)
            return await on_its_own_thread(partial(apprise_urls.send, url, incident))
        except Exception as error:  # only its kind is told: the message could quote a URL or a header
            return Receipt(delivered=False, detail=f"it could not be sent ({type(error).__name__})")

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
            secrets=door.sealed_secrets(spec, configuration),
        )
        outcome = await self._front_door.deliver(call)
        return Receipt(delivered=outcome.kind in ("done", "accepted"), detail=outcome.detail)
