"""Sends the messages that wait."""

import logging

from meerkat_daemon.alerts.queries import outbox
from meerkat_daemon.alerts.queries.outbox import Message
from meerkat_daemon.operations.operation import Actor, Operation, reads, writes
from meerkatctl.core.alerting import messages
from meerkatctl.core.alerting.messages import TIMEOUT, TRIED_FOR, Receipt
from meerkatctl.core.configuration import Configuration
from meerkatctl.core.values.durations import HOUR

log = logging.getLogger("meerkat")

_CLAIMED_FOR = 2 * TIMEOUT


@reads
def due_messages(op: Operation) -> list[Message]:
    """No wait is as long as an hour, unless the clock has been put back."""
    return [each for each in outbox.first_of_each_alert(op.tx) if not op.now < each.next_at < op.now + HOUR]


async def send(actor: Actor, due: Message) -> None:
    message, configuration = await _claim(actor, due)
    if message and (alert := configuration.alerts.get(message.alert)):
        channels = actor.resources.channels
        receipt = await channels.send(alert, configuration, message.incident, message.created_at, message.attempts)
        await _record(actor, message, receipt)


@writes
def _claim(op: Operation, message: Message) -> tuple[Message | None, Configuration]:
    return outbox.claim(op.tx, message, op.now + _CLAIMED_FOR), op.configuration


@writes
def _record(op: Operation, message: Message, receipt: Receipt) -> None:
    if receipt.delivered:
        outbox.note_delivered(op.tx, message)
        return
    is_given_up = op.now >= message.created_at + TRIED_FOR
    outbox.note_failed(
        op.tx, message, receipt.detail, None if is_given_up else op.now + messages.wait_after(message.attempts)
    )
    if is_given_up or message.attempts == 1:
        what = "is given up" if is_given_up else "will be tried again"
        log.warning("a message of the alert %s was not delivered, and %s: %s", message.alert, what, receipt.detail)
