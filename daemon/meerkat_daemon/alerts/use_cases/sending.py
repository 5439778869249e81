"""Sends the messages that wait. The node that has claimed an incident's first message may send its others."""

import logging
from collections import defaultdict
from typing import NamedTuple

from meerkat_daemon.alerts.queries import outbox
from meerkat_daemon.operations.operation import Actor, Operation, reads, writes
from meerkatctl.core.alerting import resending
from meerkatctl.core.alerting.messages import Receipt
from meerkatctl.core.alerting.resending import CLAIMED_FOR, Message
from meerkatctl.core.configuration import Configuration

log = logging.getLogger("meerkat")

Queue = list[Message]  # one incident's, oldest first


class Waiting(NamedTuple):
    due: dict[str, list[Queue]]  # by alert, and those that have failed least come first
    next_at: int | None  # None if no message waits


@reads
def waiting(op: Operation) -> Waiting:
    due, moments = defaultdict(list), []
    for queue in sorted(outbox.queues(op.tx), key=lambda queue: queue[-1].attempts):
        moments.append(resending.due_at(queue, op.now))
        if moments[-1] <= op.now:
            due[queue[0].incident.alert].append(queue)
    return Waiting(dict(due), min(moments, default=None))


async def send(actor: Actor, queue: Queue) -> None:
    """Tries an incident's first message, and the later ones too if that keeps failing."""
    first = await _attempt(actor, queue[0], [])
    if first is None:
        return
    passed = [first]
    if resending.lets_others_pass(first):
        for message in queue[1:]:
            if failed := await _attempt(actor, message, passed):
                await _release(actor, failed)
                passed.append(failed)
    await _release(actor, first)


async def _attempt(actor: Actor, due: Message, passed: list[Message]) -> Message | None:
    """Returns the message, still claimed, if it was tried in vain."""
    message, configuration = await _claim(actor, due, passed)
    if message is None:
        return None
    reached = set(message.reached)
    if alert := message.removed_alert or configuration.alerts.get(message.incident.alert):
        receipt = await actor.resources.channels.send(
            alert, configuration, message.incident, message.created_at, message.attempts, reached
        )
    else:
        receipt = Receipt(delivered=False, detail="its alert is gone")
    message = message._replace(reached=frozenset(reached))
    await _record(actor, message, receipt, passed)
    return None if receipt.delivered else message


@writes
def _claim(op: Operation, message: Message, passed: list[Message]) -> tuple[Message | None, Configuration]:
    until = op.now + CLAIMED_FOR
    may_send = not passed or outbox.extend_claim(op.tx, passed[0], until)
    return outbox.claim(op.tx, message, until) if may_send else None, op.configuration


@writes
def _record(op: Operation, message: Message, receipt: Receipt, passed: list[Message]) -> None:
    if passed and message.incident.state == "resolved" and (receipt.delivered or message.reached):
        outbox.give_up(op.tx, passed)  # after the resolve, they would open a page that nothing closes
    if receipt.delivered:
        outbox.remove(op.tx, message)
        return
    outbox.note_failed(op.tx, message, receipt.detail)
    is_given_up = resending.next_attempt_at(message, op.now) is None
    if is_given_up or message.attempts == 1:
        alert, what = message.incident.alert, "is given up" if is_given_up else "will be tried again"
        log.warning("a message of the alert %s was not delivered, and %s: %s", alert, what, receipt.detail)


@writes
def _release(op: Operation, message: Message) -> None:
    outbox.release(op.tx, message, resending.next_attempt_at(message, op.now))
