"""A transaction's events as Postgres notifications."""

from collections.abc import Iterator, Sequence

import msgspec

from meerkat_daemon.events import (
    AnythingChanged,
    Event,
    RunsCancelled,
    SchedulesChanged,
    SchedulesDeleted,
    SharedEvent,
    WorkOwed,
)
from meerkat_daemon.parts import in_parts
from meerkatctl.core.targets import destinations

_MAX_NOTICE = 7900  # Postgres refuses 8,000 bytes
_ITEMS_A_NOTICE = 25  # of up to 300 bytes each
_read = msgspec.json.Decoder(tuple[str, list[SharedEvent]]).decode


def encode(sender: str, happened: Sequence[Event]) -> list[str]:
    shared = [event for event in happened if isinstance(event, SharedEvent)]
    if len(text := msgspec.json.encode((sender, shared))) <= _MAX_NOTICE:
        return [text.decode()]
    return [msgspec.json.encode((sender, part)).decode() for part in _in_short(shared)]


def decode(text: str, own_sender: str) -> Sequence[Event]:
    """Nothing for a node's own notice, since it has published those events itself."""
    try:
        sender, shared = _read(text)
    except msgspec.DecodeError:
        return [AnythingChanged()]
    return [] if sender == own_sender else shared


def _in_short(events: Sequence[Event]) -> Iterator[Sequence[Event]]:
    """Leaves out which schedules changed, and divides the rest among several notices."""
    changes = [event for event in events if isinstance(event, SchedulesChanged | SchedulesDeleted)]
    by_scheduler = any(isinstance(event, SchedulesChanged) and event.by_scheduler for event in changes)
    yield [AnythingChanged(by_scheduler)]
    small = []
    for event in events:
        match event:
            case WorkOwed(due_at, timer_at, lease_until) if by_scheduler:  # steps are many, so spare the others a look
                parts = in_parts([*due_at.items()], _ITEMS_A_NOTICE) or [[]]
                yield from ([WorkOwed(dict(part), timer_at, lease_until)] for part in parts)
            case RunsCancelled(run_ids):
                yield from ([RunsCancelled(list(part))] for part in in_parts(run_ids, _ITEMS_A_NOTICE))
            case SchedulesDeleted(schedules):  # a runnable that is at work hears of it in no other way
                for each in schedules:
                    if isinstance(destinations.parse(each.destination), destinations.ToRunnable):
                        yield [SchedulesDeleted([each])]
            case WorkOwed() | SchedulesChanged():
                pass
            case _:
                small.append(event)
    yield from in_parts(small, _ITEMS_A_NOTICE)
