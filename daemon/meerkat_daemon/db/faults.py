"""A schedule that cannot be read, or on which a rule fails, is set aside so that the others carry on."""

import logging
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import msgspec

from meerkat_daemon.db.tables import ANY, Condition, OpenRuns, Schedules, Statuses
from meerkat_daemon.db.transaction import Transaction
from meerkat_daemon.events import AnythingChanged
from meerkat_daemon.ids import new_stamp
from meerkatctl.core.values.text import one_line, shorten
from meerkatctl.core.wire import FaultyRow

P = ParamSpec("P")
T = TypeVar("T")

FAULTY = "faulty"
IS_SET_ASIDE: Condition = Statuses.fault.is_null(False)
_AS_TALLIED = """
    SELECT coalesce(tenant_id, ''), schedule.destination, roles, state
    FROM status JOIN schedule ON key = schedule_key WHERE schedule_key = ?
"""

log = logging.getLogger("meerkat")


def guarded(tx: Transaction, key: int, rule: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
    """Applies a rule to one schedule of a batch. If it fails, that schedule is set aside and the others go on."""
    try:
        return rule(*args, **kwargs)
    except (OSError, MemoryError):
        raise  # the machine's trouble, not the schedule's
    except Exception as error:
        tx.faults[key] = error
        return None


def describe(error: Exception) -> str:
    return shorten(one_line(f"{type(error).__name__}: {error}"), 300)


def of_bad_json(faults: dict[int, Exception]) -> dict[int, Exception]:
    """Keeps the faults of rows that are not JSON at all. Another node may be able to read any other row."""
    return {key: error for key, error in faults.items() if type(error) is msgspec.DecodeError}


def set_aside(tx: Transaction, faults: dict[int, Exception]) -> None:
    for key in sorted(faults):
        fault = describe(faults[key])
        found = tx.sql(f"{_AS_TALLIED} {tx.dialect.lock_or_skip}", key)
        if not found or found[0][-1] == FAULTY:
            continue
        moments = ("due_at", "next_at", "timer_at", "retained_from", "owed_since", "retried_since")
        nothing_owed = dict.fromkeys((*moments, "undone_from", "silent", "trouble"))
        marking = Statuses.update(state=FAULTY, fault=fault, needs_attention=0, stamp=new_stamp(), **nothing_owed)
        tx.run(marking.where(Statuses.schedule_key == key))
        tx.run(OpenRuns.update(owner=None, lease_until=None, stuck_at=None).where(OpenRuns.schedule_key == key))
        tx.tally.update({found[0]: -1, (*found[0][:3], FAULTY): 1})
        tx.events.append(AnythingChanged())
        log.error("a schedule is set aside (%s); see meerkatctl status", fault)


def listed(tx: Transaction, within: Condition = ANY) -> list[FaultyRow]:
    query = (
        Statuses.select(Schedules.id, Schedules.name, Statuses.fault)
        .join(Schedules, on=Schedules.key == Statuses.schedule_key)
        .where(IS_SET_ASIDE, within)
        .limit(100)
    )
    return [FaultyRow(id=schedule_id, name=name, error=fault) for schedule_id, name, fault in tx.rows(query)]


def keys(tx: Transaction) -> list[int]:
    return [key for (key,) in tx.rows(Statuses.select(Statuses.schedule_key).where(IS_SET_ASIDE))]
