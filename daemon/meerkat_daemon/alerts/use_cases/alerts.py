"""Writing and trying alerts, and reading their incidents."""

from meerkat_daemon.access.use_cases import secrets
from meerkat_daemon.alerts.queries import incidents, outbox
from meerkat_daemon.db import config
from meerkat_daemon.db.pages import Page, Paging
from meerkat_daemon.ids import new_id
from meerkat_daemon.operations import documents
from meerkat_daemon.operations.operation import Actor, Operation, reads, writes
from meerkatctl.core.alerting import messages
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.messages import Receipt
from meerkatctl.core.configuration import Configuration, unknown_route
from meerkatctl.core.errors import Invalid, NotFound
from meerkatctl.core.values.text import quoted, suggestion


async def get(actor: Actor, name: str) -> Alert:
    return _find(await documents.current(actor), name)


async def put(actor: Actor, alert: Alert) -> None:
    if alert.url_secret:
        if (secret := (await documents.current(actor)).secrets.get(alert.url_secret)) is None:
            advice = "store the URL with meerkatctl secret set NAME, and give that name"
            raise Invalid(f"urlSecret: there is no such secret; {advice}", "urlSecret")
        await secrets.check_channel(actor, actor.resources.vault.unseal(secret.sealed, secret.name), "urlSecret")
    await _put(actor, alert)


@writes
def _put(op: Operation, alert: Alert) -> None:
    routes = config.lock(op.tx).routes
    if alert.route_id and alert.route_id not in routes:
        raise unknown_route(alert.route_id, routes)
    documents.put(op, "alert", alert.name, alert)


@writes
def delete(op: Operation, name: str) -> None:
    """Its open incidents and waiting messages go with it, untold."""
    incidents.lock(op.tx)
    documents.delete(op, "alert", name)
    outbox.forget(op.tx, name)
    for subject in (each for each in incidents.snapshot(op.tx).open if each.alert == name):
        incidents.forget(op.tx, subject)


async def test(actor: Actor, name: str) -> Receipt:
    configuration, now = await documents.current(actor), actor.resources.now()
    incident = messages.for_a_test(new_id("inc"), name, now)
    return await actor.resources.channels.send(_find(configuration, name), configuration, incident, now, 1)


@reads
def listed_incidents(op: Operation, paging: Paging, *, with_resolved: bool) -> Page[Incident]:
    return incidents.page(op.tx, paging, with_resolved=with_resolved)


def _find(configuration: Configuration, name: str) -> Alert:
    if name not in configuration.alerts:
        raise NotFound(f"there is no alert {quoted(name)}; {suggestion(name, configuration.alerts, 'list the alerts')}")
    return configuration.alerts[name]
