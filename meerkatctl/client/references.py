"""Choosing the one schedule that a name or the start of an id stands for."""

from collections.abc import Sequence
from typing import TypeVar

from meerkatctl.core.errors import Conflict, NotFound
from meerkatctl.core.routing import credentials
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.values.text import quoted, shorten

V = TypeVar("V", bound=ScheduleView)

CANDIDATES_SHOWN = 10


def the_only_one(
    reference: str,
    matches: Sequence[V],
    listing: str = "schedule list, or add --deleted for the trash",
    *,
    is_narrowed: bool = False,
) -> V:
    if not matches:
        among = " with that metadata" if is_narrowed else ""
        raise NotFound(f"no schedule{among} is named {quoted(reference)} or has such an id; see meerkatctl {listing}")
    if len(matches) == 1:
        return matches[0]
    shared = set.intersection(*(set(each.metadata.items()) for each in matches))
    shown = []
    for each in matches[:CANDIDATES_SHOWN]:
        own = [shorten(f"{key}={value}", 60) for key, value in each.metadata.items() if (key, value) not in shared]
        facts = [each.name, f"{each.destination} {credentials.hidden(each).path}", *own]
        shown.append(f"{each.id} ({', '.join(facts)})")
    more = " and more" if len(matches) > CANDIDATES_SHOWN else ""
    differ = any(len(each.metadata) > len(shared) for each in matches)
    advice = "use one id, or add --meta KEY=VALUE" if differ else "use one id"
    raise Conflict(f"{quoted(reference)} could be {', '.join(shown)}{more}; {advice}")
