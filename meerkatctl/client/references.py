"""Choosing the one schedule that a name or the start of an id stands for."""

from collections.abc import Sequence
from typing import TypeVar

from meerkatctl.core.errors import Conflict, NotFound
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values.text import quoted

V = TypeVar("V", bound=ScheduleView)

CANDIDATES_SHOWN = 10


def the_only_one(reference: str, matches: Sequence[V], listing: str = "schedule list") -> V:
    if not matches:
        raise NotFound(f"no schedule is named {quoted(reference)} or has such an id; see meerkatctl {listing}")
    if len(matches) > 1:
        shown = [f"{each.id} ({each.name}, {each.destination} {each.path})" for each in matches[:CANDIDATES_SHOWN]]
        more = " and more" if len(matches) > CANDIDATES_SHOWN else ""
        raise Conflict(f"{quoted(reference)} could be {', '.join(shown)}{more}; use one id")
    return matches[0]
