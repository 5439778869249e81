"""Reading schedules: one, a list, or the versions of one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from msgspec import UNSET

from meerkat_daemon.db.pages import Page, Paging
from meerkat_daemon.db.tables import TRASHED
from meerkat_daemon.operations.operation import Actor, Operation, finds, reads, scans
from meerkat_daemon.schedules.queries import folding, loading, search, trash
from meerkat_daemon.schedules.queries import versions as stored_versions
from meerkat_daemon.schedules.queries.loading import Stored
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.schedules.use_cases import reach
from meerkatctl.core.access import patterns
from meerkatctl.core.errors import Invalid, about
from meerkatctl.core.explaining import occurrences, views
from meerkatctl.core.routing import credentials
from meerkatctl.core.schedules.fields import check_route_id
from meerkatctl.core.schedules.filters import Filter, Order
from meerkatctl.core.schedules.state import Schedule
from meerkatctl.core.schedules.versions import Version, with_the_first
from meerkatctl.core.schedules.view import DeletedView, ScheduleView
from meerkatctl.core.targets.destinations import is_route
from meerkatctl.core.values.text import listed, quoted, suggestion
from meerkatctl.core.wire import ListPosition, Occurrence

V = TypeVar("V", bound=ScheduleView)


class Listing(NamedTuple):
    wanted: Filter
    order: Order = Order()
    paging: Paging = Paging()
    starting_with: str | None = None  # a schedule's id, for the first page


@reads
def schedule(op: Operation, schedule_id: str) -> Schedule:
    return reach.schedule(op, schedule_id)


async def matches(actor: Actor, listing: Listing) -> Page[int]:
    """Only the keys, so that a list of any length can be read a batch at a time."""
    wanted = listing.wanted
    is_quick = not wanted.searches and not wanted.q and (wanted.exact or wanted.name or listing.paging.limit)
    return await (reads if is_quick else scans)(_matches)(actor, listing)


@scans
def folded_matches(op: Operation, listing: Listing) -> folding.Folded:
    wanted, order, paging, first = listing
    start = reach.entry(op, first).key if paging.after is None and first is not None else None
    return folding.find(op.tx, Selection(wanted, op.reach), order, paging, start)


@finds
def to_act_on(op: Operation, wanted: Filter) -> Sequence[int]:
    """The keys of the matches. An action checks each again under its lock."""
    return _matches(op, Listing(wanted)).items


@reads
def schedule_views(
    op: Operation, keys: Sequence[int], hide_bodies: bool, alike: Mapping[int, int] | None = None
) -> list[ScheduleView]:
    found = reach.among(op, keys)
    shown = [views.schedule_view(each) for each in found]
    if alike:
        for schedule, view in zip(found, shown, strict=True):
            view.alike = alike.get(schedule.key)
    return _with_or_without_bodies(op, found, shown, hide_bodies)


@reads
def deleted_views(op: Operation, keys: Sequence[int], hide_bodies: bool) -> list[DeletedView]:
    found = [each for each in trash.read(op.tx, keys) if op.reach.holds(each.schedule.spec)]
    shown = [views.deleted_view(*each) for each in found]
    return _with_or_without_bodies(op, [each.schedule for each in found], shown, hide_bodies)


def _with_or_without_bodies(op: Operation, schedules: Sequence[Stored], shown: list[V], hide: bool) -> list[V]:
    apart = {} if hide else loading.bodies(op.tx, [each.key for each in schedules if each.body_size])
    for schedule, view in zip(schedules, shown, strict=True):
        view.body_hidden = hide and bool(schedule.body_size or view.body)
        view.body = UNSET if hide else apart.get(schedule.key, view.body)
    return shown


@reads
def check_names(op: Operation, wanted: Filter) -> None:
    """Refuses a route or an organisation that is not there, unless schedules within reach still name it."""
    routes, tenants = op.visible.route_labels(), list(op.visible.tenants)
    with about("route"):
        if wanted.route is not None and wanted.route.endswith("*"):
            patterns.check_route_pattern(wanted.route)
        elif wanted.route is not None and (is_route(wanted.route) or "://" in wanted.route):
            _check_name(op, "route", check_route_id(wanted.route), routes, Filter(route=wanted.route))
    with about("tenant"):
        if wanted.tenant is not None:
            _check_name(op, "organisation", wanted.tenant, tenants, Filter(tenant=wanted.tenant))


def _check_name(op: Operation, noun: str, name: str, known: Sequence[str], naming_it: Filter) -> None:
    if name in known or _matches(op, Listing(naming_it, paging=Paging(limit=1))).items:
        return
    if not trash.find(op.tx, Selection(naming_it, op.reach, TRASHED), Paging(limit=1)).items:
        otherwise = f"use {listed(sorted(known)[:10])}" if known else "there is none yet"
        raise Invalid(f"there is no {noun} {quoted(name)}; {suggestion(name, known, otherwise)}")


@reads
def coming_turns(op: Operation, schedule_id: str, count: int) -> list[Occurrence]:
    return occurrences.listed(reach.schedule(op, schedule_id), count, op.now)


@reads
def versions(op: Operation, schedule_id: str) -> list[Version]:
    found = reach.schedule(op, schedule_id)
    kept = with_the_first(found, stored_versions.of(op.tx, found.key))
    if not op.actor.token.reads_credentials:
        for version in kept:
            version.changes = credentials.hidden_changes(version.changes)
    return kept


def _matches(op: Operation, listing: Listing) -> Page[int]:
    after, limit = listing.paging
    if after is None and listing.starting_with is not None:
        after = search.just_before(op.tx, reach.entry(op, listing.starting_with).key, listing.order)
    return search.find(op.tx, Selection(listing.wanted, op.reach), listing.order, Paging(after, limit))


@scans
def position(op: Operation, schedule_id: str, wanted: Filter, order: Order) -> ListPosition:
    key, selection = reach.entry(op, schedule_id).key, Selection(wanted, op.reach)
    if order.fold:
        keys = folding.find(op.tx, selection, order, Paging()).page.items
    else:
        keys = search.find(op.tx, selection, order, Paging()).items
    return ListPosition(place=keys.index(key) + 1 if key in keys else None, total=len(keys))
