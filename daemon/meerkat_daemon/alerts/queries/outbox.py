"""Alerts' messages, from when they are decided on until their channel takes them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from meerkat_daemon.alerts.queries import incidents
from meerkat_daemon.db.tables import Messages
from meerkat_daemon.db.transaction import Transaction, as_json
from meerkat_daemon.events import IncidentsChanged
from meerkatctl.core.alerting.alerts import Alert
from meerkatctl.core.alerting.incidents import Incident
from meerkatctl.core.alerting.messages import Undelivered
from meerkatctl.core.alerting.resending import Message

_WAITS = Messages.next_at.is_null(False)


def add(tx: Transaction, incident: Incident, now: int) -> None:
    tx.run(Messages.insert(alert=incident.alert, created_at=now, attempts=0, next_at=now, data=as_json(incident)))


def queues(tx: Transaction) -> list[list[Message]]:
    """The messages that wait, by incident and oldest first."""
    query = Messages.select(
        Messages.key,
        Messages.data,
        Messages.created_at,
        Messages.attempts,
        Messages.next_at,
        Messages.claimed_until,
        Messages.reached,
        Messages.removed_alert,
    )
    found = defaultdict(list)
    for key, data, made, attempts, at, claim, reached, removed in tx.rows(query.where(_WAITS).order_by(Messages.key)):
        incident, alert = incidents.decode(data), None
        with suppress(msgspec.DecodeError):  # the message then fares as one whose alert is gone
            alert = msgspec.json.decode(removed, type=Alert) if removed else None
        message = Message(key, incident, made, attempts, at, claim, frozenset((reached or "").split()), alert)
        found[incident.id].append(message)
    return list(found.values())


def claim(tx: Transaction, message: Message, until: int) -> Message | None:
    """Begins an attempt. Of the nodes that try, one gets it. If that one dies, it is due again at `until`."""
    query = Messages.update(attempts=message.attempts + 1, claimed_until=until).where(*_is_at_its_attempt(message))
    return message._replace(attempts=message.attempts + 1) if tx.run(query) else None


def extend_claim(tx: Transaction, message: Message, until: int) -> bool:
    return bool(tx.run(Messages.update(claimed_until=until).where(*_is_at_its_attempt(message))))


def release(tx: Transaction, message: Message, next_at: int | None) -> None:
    """Ends an attempt that failed. With no `next_at`, the message is given up."""
    tx.run(Messages.update(claimed_until=None, next_at=next_at).where(*_is_at_its_attempt(message)))
    tx.events.append(IncidentsChanged())


def note_failed(tx: Transaction, message: Message, error: str) -> None:
    tx.run(Messages.update(error=error, reached=" ".join(message.reached)).where(*_is_at_its_attempt(message)))
    tx.events.append(IncidentsChanged())


def give_up(tx: Transaction, messages: Sequence[Message]) -> None:
    tx.run(Messages.update(next_at=None).where(Messages.key.in_([each.key for each in messages])))


def remove(tx: Transaction, message: Message) -> None:
    tx.run(Messages.delete().where(Messages.key == message.key))
    tx.events.append(IncidentsChanged())


def note_removed(tx: Transaction, alert: Alert) -> None:
    """Lets the messages that wait outlive their alert, and forgets those that were given up."""
    its = Messages.alert == alert.name, Messages.removed_alert.is_null()
    tx.run(Messages.delete().where(*its, Messages.next_at.is_null()))
    tx.run(Messages.update(removed_alert=as_json(alert)).where(*its))


def undelivered(tx: Transaction) -> list[Undelivered]:
    query = Messages.select(Messages.alert, Messages.data, Messages.created_at, Messages.error, Messages.next_at)
    failed = query.where(Messages.error.is_null(False), Messages.removed_alert.is_null())
    return [
        Undelivered(alert=alert, text=incidents.decode(data).text, since=made // 1000, error=error, given_up=at is None)
        for alert, data, made, error, at in tx.rows(failed.order_by(Messages.key.desc()).limit(100))
    ]


def _is_at_its_attempt(message: Message) -> tuple[object, ...]:
    return Messages.key == message.key, Messages.attempts == message.attempts, _WAITS
