"""Writing, trying and muting alerts."""

from msgspec.structs import asdict, replace

from meerkat_daemon.access.use_cases import secrets
from meerkat_daemon.alerts.queries import incidents, members, outbox, watched
from meerkat_daemon.alerts.use_cases import watching
from meerkat_daemon.alerts.use_cases.membership import OVERLAP, mark_of, selection_of
from meerkat_daemon.db import config, marks
from meerkat_daemon.ids import new_id
from meerkat_daemon.operations import documents
from meerkat_daemon.operations.operation import Actor, Operation, answer_or_refusal, reads, scans, writes
from meerkat_daemon.schedules.queries.tally import Reached
from meerkat_daemon.schedules.use_cases import reach
from meerkatctl.core import bounds
from meerkatctl.core.alerting import messages
from meerkatctl.core.alerting.alerts import Alert, AlertView
from meerkatctl.core.alerting.messages import Receipt
from meerkatctl.core.alerting.mutes import Mute, is_in_force, key_of
from meerkatctl.core.configuration import Configuration, unknown_route
from meerkatctl.core.errors import Forbidden, Invalid
from meerkatctl.core.targets.destinations import is_route
from meerkatctl.core.values.durations import SECOND
from meerkatctl.core.values.moments import rfc3339


@scans
def listed(op: Operation) -> list[AlertView]:
    return [_view(op, alert) for alert in op.visible.alerts.values()]


@scans
def get(op: Operation, name: str) -> AlertView:
    return _view(op, documents.find("alert", name, op.visible.alerts))


async def put(actor: Actor, alert: Alert) -> None:
    if alert.url_secret and not actor.token.is_bounded:
        if (secret := (await documents.current(actor)).secrets.get(alert.url_secret)) is None:
            advice = "store the URL with meerkatctl secret set NAME, and give that name"
            raise Invalid(f"urlSecret: there is no such secret; {advice}", "urlSecret")
        await secrets.check_channel(actor, actor.resources.vault.unseal(secret.sealed, secret.name), "urlSecret")
    await _put(actor, alert)


@writes
def _put(op: Operation, alert: Alert) -> None:
    table = config.lock(op.tx)
    if op.reach.roles is not None and alert.only_roles is None:
        alert = replace(alert, only_roles=sorted(op.reach.roles))
    bounds.check_alert(op.reach, alert, table)
    if alert.route_id and alert.route_id not in table.routes:
        raise unknown_route(alert.route_id, op.visible.routes)
    documents.put(op, "alert", alert.name, alert)
    if marks.get(op.tx, mark_of(alert.name)) is None:
        marks.put(op.tx, mark_of(alert.name), op.now + OVERLAP)


@writes
def delete(op: Operation, name: str) -> None:
    """Resolves its open incidents, so that their pages close."""
    incidents.lock(op.tx)
    alert = _manageable(op, name)
    documents.delete(op, "alert", name)
    for incident in (each for each in incidents.all_open(op.tx).values() if each.subject.alert == name):
        incident.shown = messages.resolved(incident.shown, {}, op.now)
        watching.settle(op, incident, "forget" if incident.progress.told_at is None else "resolve")
    members.remove_all(op.tx, name)
    marks.remove(op.tx, mark_of(name))
    outbox.note_removed(op.tx, alert)


async def warnings(actor: Actor, name: str) -> list[str]:
    configuration = await documents.current(actor)
    alert = documents.find("alert", name, configuration.alerts)
    if (secret := configuration.secrets.get(alert.url_secret or "")) is None:
        return []
    return await actor.resources.channels.warnings(actor.resources.vault.unseal(secret.sealed, secret.name))


async def test(actor: Actor, name: str) -> Receipt:
    alert, configuration = await _to_test(actor, name)
    now = actor.resources.now()
    incident = messages.for_a_test(new_id("inc"), name, now)
    receipt = await actor.resources.channels.send(alert, configuration, incident, now, 1, set())
    return replace(receipt, matches=(await get(actor, name)).matches)


@reads
def _to_test(op: Operation, name: str) -> tuple[Alert, Configuration]:
    return _manageable(op, name), op.configuration


def _manageable(op: Operation, name: str) -> Alert:
    """The alert of this name, if the token could have written it."""
    alert = documents.find("alert", name, op.visible.alerts)
    bounds.check_alert(op.reach, alert, op.configuration)
    return alert


@writes
def mute(op: Operation, wanted: Mute) -> Mute:
    table = config.lock(op.tx)
    if wanted.route and is_route(wanted.route) and wanted.route not in op.visible.routes:
        raise unknown_route(wanted.route, op.visible.routes)
    if wanted.alert:
        documents.find("alert", wanted.alert, op.visible.alerts)
    _check_may_mute(op, wanted)
    for key in (key for key, old in table.mutes.items() if not is_in_force(old, op.now)):
        config.remove(op.tx, "mutes", key)
    config.put(op.tx, "mutes", key := key_of(wanted.alert, wanted.route), wanted)
    op.audit(
        "alert.mute", (key, f"until {rfc3339(wanted.until * SECOND)}" + (f": {wanted.note}" if wanted.note else ""))
    )
    return wanted


@writes
def unmute(op: Operation, alert: str | None, route: str | None) -> list[Mute]:
    """Ends the mutes that name this alert and this route, as far as those are given, and returns them."""
    in_force = {key: it for key, it in config.lock(op.tx).mutes.items() if is_in_force(it, op.now)}
    ended = {key: it for key, it in in_force.items() if alert in (None, it.alert) and route in (None, it.route)}
    ended = {key: it for key, it in ended.items() if answer_or_refusal(_check_may_mute, op, it) is None}
    for key in ended:
        config.remove(op.tx, "mutes", key)
    op.audit("alert.unmute", *((key, "") for key in ended))
    return list(ended.values())


def _check_may_mute(op: Operation, mute: Mute) -> None:
    """A bounded token silences nothing of another's: it names one of its own alerts, or a route that is all its own."""
    if op.actor.token.is_bounded and mute.alert not in op.visible.alerts:
        if mute.alert or not (mute.route and op.reach.covers(mute.route)):
            raise Forbidden("route: this token is bounded; name one of its routes, or one of its alerts", "route")
        reach.check_has_all_of(op, mute.route, "mute")


def _view(op: Operation, alert: Alert) -> AlertView:
    selection = selection_of(alert)  # a token sees only an alert that watches no more than it reaches
    is_all = selection.wanted.is_empty
    matches = Reached(op.tx, selection.reach).by_state().total() if is_all else watched.count(op.tx, selection)
    return AlertView(**asdict(alert), matches=matches)
