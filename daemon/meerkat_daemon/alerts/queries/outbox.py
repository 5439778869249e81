"""Alerts' messages, from when they are decided on until their channel takes them."""

from typing import NamedTuple

from peewee import fn

from meerkat_daemon.alerts.queries import incidents
from meerkat_daemon.db.tables import Messages
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.events import IncidentsChanged
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.messages import Undelivered


class Message(NamedTuple):
    key: int
    alert: str
    created_at: int
    attempts: int
    next_at: int
    incident: Incident


def add(tx: Transaction, incident: Incident, now: int) -> None:
    tx.run(Messages.insert(alert=incident.alert, created_at=now, attempts=0, next_at=now, data=as_json(incident)))


def first_of_each_alert(tx: Transaction) -> list[Message]:
    """The others wait behind these, so that they arrive in order."""
    firsts = Messages.select(fn.MIN(Messages.key)).where(Messages.next_at.is_null(False)).group_by(Messages.alert)
    query = Messages.select(
        Messages.key, Messages.alert, Messages.created_at, Messages.attempts, Messages.next_at, Messages.data
    )
    rows = tx.rows(query.where(Messages.key.in_(firsts)))
    return [
        Message(key, alert, made, attempts, at, incidents.decode(data)) for key, alert, made, attempts, at, data in rows
    ]


def claim(tx: Transaction, message: Message, until: int) -> Message | None:
    """Of the nodes that try, one gets it. If that one dies, it is due again at `until`."""
    query = Messages.update(attempts=message.attempts + 1, next_at=until).where(*_is_at_its_attempt(message))
    return message._replace(attempts=message.attempts + 1) if tx.run(query) else None


def note_delivered(tx: Transaction, message: Message) -> None:
    tx.run(Messages.delete().where(Messages.key == message.key))
    tx.events.append(IncidentsChanged())


def note_failed(tx: Transaction, message: Message, error: str, next_at: int | None) -> None:
    tx.run(Messages.update(error=error, next_at=next_at).where(*_is_at_its_attempt(message)))
    tx.events.append(IncidentsChanged())


def forget(tx: Transaction, alert: str) -> None:
    tx.run(Messages.delete().where(Messages.alert == alert))


def undelivered(tx: Transaction) -> list[Undelivered]:
    query = Messages.select(Messages.alert, Messages.data, Messages.created_at, Messages.error, Messages.next_at)
    return [
        Undelivered(alert=alert, text=incidents.decode(data).text, since=made // 1000, error=error, given_up=at is None)
        for alert, data, made, error, at in tx.rows(
            query.where(Messages.error.is_null(False)).order_by(Messages.key.desc()).limit(100)
        )
    ]


def _is_at_its_attempt(message: Message) -> tuple[object, ...]:
    return Messages.key == message.key, Messages.attempts == message.attempts
