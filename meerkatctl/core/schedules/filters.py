"""Filters on schedules and runs, as query parameters spell them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.schedules.metadata import MAX_PAIRS, check_metadata_key
from meerkatctl.core.schedules.state import RunState, ScheduleState
from meerkatctl.core.values import moments
from meerkatctl.core.values.expressions import Search, compile_search
from meerkatctl.core.values.text import check_choice, check_count

META = "meta."
SCHEDULE_STATES = (*get_args(ScheduleState), "silent", "overdue")  # that a filter may name
SCHEDULE_FILTERS = (f"{META}KEY", "tenant", "route", "name", "q", "state", "pausedBy")
TRASH_FILTERS = (*SCHEDULE_FILTERS, "deletedBy", "since")
REPORT_FILTERS = (*SCHEDULE_FILTERS, "schedule", "since", "until")
RUN_FILTERS = (f"{META}KEY", "tenant", "route", "state", "since", "until", "undone", "open")

# A row's place in an order: the values that it is sorted by, and last its key.
Position = tuple[int | str, ...]
POSITION_SHAPES: dict[str, Any] = {
    "name": tuple[str, int],
    "next": tuple[int, int],
    "last": tuple[int, int],
    "attention": tuple[int, str, int],
    "slow": tuple[int, int],
}
SORTS = tuple(POSITION_SHAPES)


class Order(NamedTuple):
    sort: str = "name"
    reverse: bool = False
    fold: bool = False  # by attention only


@dataclass
class Filter:
    """All of it must hold. `states`, `since`, `until`, `undone` and `open` are of the run where runs are listed."""

    exact: list[tuple[str, str]] = field(default_factory=list)
    searches: list[tuple[str, Search]] = field(default_factory=list)
    tenant: str | None = None
    route: str | None = None
    id: str | None = None
    name: str | None = None
    q: str | None = None
    states: list[str] = field(default_factory=list)
    paused_by: str | None = None
    deleted_by: str | None = None
    without_finished_dates: bool = False
    since: int | None = None
    until: int | None = None
    undone: bool = False
    open: bool = False
    now: int = field(default=0, compare=False)  # by which a turn is overdue

    @property
    def is_empty(self) -> bool:
        return self in (Filter(), Filter(q=""))


def read_filter(parameters: Iterable[tuple[str, str]], *, of_runs: bool = False) -> Filter:
    """Reads the filters among the parameters, and passes over the others."""
    found = Filter()
    for name, value in parameters:
        with about(name):
            if name.startswith(META):
                _add_metadata(found, check_metadata_key(name.removeprefix(META)), value)
            elif name == "state":
                states = get_args(RunState) if of_runs else SCHEDULE_STATES
                found.states += [check_choice(state.strip(), states) for state in value.split(",")]
            elif name in ("since", "until"):
                setattr(found, name, moments.parse_query(value))
            elif name in ("tenant", "route", "name", "q"):
                setattr(found, name, value)
            elif name == "schedule":
                found.id = value
            elif name == "deletedBy":
                found.deleted_by = value
            elif name == "pausedBy":
                found.paused_by = value
    return found


def upsert_key(wanted: Filter) -> dict[str, str]:
    key = dict(wanted.exact)
    if wanted.searches:
        raise Invalid("an upsert's key is exact, so its value cannot begin with ~; use another value")
    if not key:
        raise Invalid("an upsert needs the metadata that identifies its schedule; add a pair such as ?meta.cart=42")
    if len(key) < len(set(wanted.exact)):
        raise Invalid("an upsert's key gives one name two values; keep one")
    return key


def _add_metadata(found: Filter, key: str, value: str) -> None:
    check_count(len(found.exact) + len(found.searches) + 1, MAX_PAIRS)
    if value.startswith("~"):
        found.searches.append((key, compile_search(value[1:])))
    else:
        found.exact.append((key, value))
