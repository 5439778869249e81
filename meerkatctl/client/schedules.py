"""The SDK's requests about schedules."""

import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress

from meerkatctl.client.answers import decode
from meerkatctl.client.drafts import Draft, draft_of
from meerkatctl.client.filters import NO_FILTERS, Filters, Metadata
from meerkatctl.client.operations import Request, Steps, fetch, fetch_pages, operation, path
from meerkatctl.client.patience import Patience
from meerkatctl.client.references import CANDIDATES_SHOWN, the_only_one
from meerkatctl.core.errors import NotFound
from meerkatctl.core.schedules.versions import Version
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.wire import Occurrence, PauseRequest, Recheck, ResumeRequest, RevertRequest, Why
from meerkatctl.manifests.plans import ApplyRequest, Plan

_ALL, _ONE = "/api/schedules", "/api/schedules/{}"
_TRIES = 3  # of a write that has an idempotency key


class ScheduleOperations:
    @operation
    def create(self, draft: Draft | Mapping[str, object], *, idempotency_key: str | None = None) -> Steps[ScheduleView]:
        """Creates a schedule. If the daemon does not answer it tries again under one key, so it never makes two.

        With your own `idempotency_key`, a repeat within a day gets the first schedule back.
        """
        headers = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        return fetch(ScheduleView, Request("internal", "POST", _ALL, (), draft, headers, Patience(tries=_TRIES)))

    @operation
    def upsert(
        self,
        key: Mapping[str, str | int],
        draft: Draft | Mapping[str, object],
        *,
        if_match: str | None = None,
        only_new: bool = False,
        idempotency_key: str | None = None,
    ) -> Steps[ScheduleView]:
        """Replaces the one schedule whose metadata has the pairs of `key`, or else creates it with them.

        Upserts of one key that race leave one schedule. Raises `Conflict` if the match belongs to another key or to a
        manifest, and `Stale` if it has not the ETag `if_match`, or exists despite `only_new`. With `idempotency_key`,
        a repeat within a day writes nothing.
        """
        given = {"If-Match": if_match, "If-None-Match": "*" if only_new else None, "Idempotency-Key": idempotency_key}
        headers = {name: value for name, value in given.items() if value}
        parameters, patience = Filters.exactly(key).parameters(), Patience(tries=_TRIES) if idempotency_key else None
        return fetch(ScheduleView, Request("internal", "PUT", _ALL, parameters, draft, headers, patience))

    @operation
    def schedules(
        self,
        filters: Filters = NO_FILTERS,
        *,
        sort: str | None = None,
        reverse: bool = False,
        start: str | None = None,
        hide_finished_dates: bool = False,
        hide_bodies: bool = False,
        fold: bool = False,
        limit: int | None = None,
    ) -> Steps[list[ScheduleView]]:
        """The schedules that match, by `name` unless `sort` is `next`, `last`, `attention` or `slow`.

        `start` is the id of a schedule at whose place in the order the list begins. With `hide_bodies`, each is
        read without its body, and cannot be written back. With `fold`, the list by `attention` has one schedule for
        all that fail alike, the most first, and its `alike` counts them.
        """
        listing = {"sort": sort, "reverse": reverse, "from": start, "hideFinishedDates": hide_finished_dates}
        return _list(filters, limit, **listing, hideBodies=hide_bodies, fold=fold)

    @operation
    def get(self, schedule_id: str) -> Steps[ScheduleView]:
        """One schedule. Raises `NotFound`."""
        return _get(schedule_id)

    @operation
    def find(self, reference: str, *, meta: Metadata = ()) -> Steps[ScheduleView]:
        """One schedule by its id, its name, or the start of its id. Raises `Conflict` if several fit.

        With `meta`, only among those that have this metadata.
        """
        matches = (yield from _list(Filters(name=reference, meta=meta), CANDIDATES_SHOWN + 1)) if reference else []
        if reference.startswith("sch_"):
            if not meta:
                with suppress(NotFound):
                    return (yield from _get(reference))
            by_prefix = yield from _list(Filters(q=reference, meta=meta), 100)
            matches += [each for each in by_prefix if each.id.startswith(reference) and each not in matches]
        return the_only_one(reference, matches, is_narrowed=bool(meta))

    @operation
    def check_filters(self, filters: Filters) -> Steps[None]:
        """Raises `Invalid` if they name a route or an organisation that does not exist, and gives the nearest."""
        if filters.route is not None or filters.tenant is not None:
            yield from _list(Filters(route=filters.route, tenant=filters.tenant), 1, strict=True)

    @operation
    def replace(
        self, schedule_id: str, draft: Draft | Mapping[str, object], *, if_match: str | None = None
    ) -> Steps[ScheduleView]:
        """Replaces all the written fields. With `if_match`, an ETag, it raises `Stale` if they have changed since."""
        return _replace(schedule_id, draft, if_match)

    @operation
    def update(self, schedule_id: str, change: Callable[[Draft], Draft | Mapping[str, object]]) -> Steps[ScheduleView]:
        """Reads, changes and writes back. Raises `Stale` if someone else wrote in between."""
        response = yield Request("internal", "GET", path(_ONE, schedule_id))
        draft = change(draft_of(decode(response, ScheduleView)))
        return (yield from _replace(schedule_id, draft, response.headers["ETag"]))

    @operation
    def delete(self, schedule_id: str, *, purge: bool = False) -> Steps[None]:
        """Puts a schedule in the trash. `purge` erases it now with its history, also from the trash."""
        yield Request("either", "DELETE", path(_ONE, schedule_id), [("purge", purge or None)])

    @operation
    def delete_matching(
        self, filters: Filters | Mapping[str, str | int], *, patterns: bool = False
    ) -> Steps[list[ScheduleView]]:
        """Puts every match in the trash, and returns them. A mapping stands for exact metadata, as an upsert's key.

        A value that begins with `~` is refused, unless `patterns` says that it is meant as a search.
        """
        wanted = filters if isinstance(filters, Filters) else Filters.exactly(filters)
        parameters = [*wanted.parameters(), ("patterns", patterns or None)]
        return fetch(list[ScheduleView], Request("either", "DELETE", _ALL, parameters))

    @operation
    def versions(self, schedule_id: str) -> Steps[list[Version]]:
        """A schedule's last 50 versions, newest first."""
        return fetch(list[Version], Request("either", "GET", path(f"{_ONE}/versions", schedule_id)))

    @operation
    def revert(self, schedule_id: str, version: int) -> Steps[ScheduleView]:
        """Writes that version's fields again, as a new version. The pause stays as it is."""
        target = path(f"{_ONE}/revert", schedule_id)
        return fetch(ScheduleView, Request("internal", "POST", target, body=RevertRequest(version=version)))

    @operation
    def apply(self, request: ApplyRequest) -> Steps[Plan]:
        """Makes the schedules in a scope the ones listed, all or nothing. A viewer's token can make a dry run."""
        return fetch(
            Plan, Request("internal first" if request.dry_run else "internal", "POST", f"{_ALL}/apply", body=request)
        )

    @operation
    def pause(
        self, schedule_id: str, *, note: str | None = None, until: str | float | None = None
    ) -> Steps[ScheduleView]:
        """Stops new calls, retries included. `until` is RFC 3339 or epoch seconds."""
        return _act(schedule_id, "pause", PauseRequest(note=note, until=until))

    @operation
    def resume(self, schedule_id: str, *, skip_missed: bool = False) -> Steps[ScheduleView]:
        """Ends a pause. The latest missed turn goes out, unless `skip_missed` is set."""
        return _act(schedule_id, "resume", ResumeRequest(skip_missed=skip_missed))

    @operation
    def pause_matching(
        self, filters: Filters, *, everything: bool = False, note: str | None = None, until: str | float | None = None
    ) -> Steps[list[ScheduleView]]:
        """Pauses every match. One that is paused already keeps its own pause. No filter at all needs `everything`."""
        return _act_on_matches(filters, everything, "pause", PauseRequest(note=note, until=until))

    @operation
    def resume_matching(
        self, filters: Filters, *, everything: bool = False, skip_missed: bool = False
    ) -> Steps[list[ScheduleView]]:
        """Resumes every match, whoever paused it, unless the filters have `paused_by`."""
        return _act_on_matches(filters, everything, "resume", ResumeRequest(skip_missed=skip_missed))

    @operation
    def recheck(self) -> Steps[Recheck]:
        """Tries again every schedule that is set aside."""
        return fetch(Recheck, Request("either", "POST", f"{_ALL}/recheck"))

    @operation
    def occurrences(self, schedule_id: str, count: int = 10) -> Steps[list[Occurrence]]:
        """The open runs, then the next `count` turns."""
        target = path(f"{_ONE}/occurrences", schedule_id)
        return fetch(list[Occurrence], Request("either", "GET", target, [("count", count)]))

    @operation
    def why(self, schedule_id: str) -> Steps[Why]:
        """Why a schedule is not firing, or is failing."""
        return fetch(Why, Request("either", "GET", path(f"{_ONE}/why", schedule_id)))


def _get(schedule_id: str) -> Steps[ScheduleView]:
    return fetch(ScheduleView, Request("either", "GET", path(_ONE, schedule_id)))


def _list(filters: Filters, limit: int | None, **listing: object) -> Steps[list[ScheduleView]]:
    parameters = [*filters.parameters(), *((name, value) for name, value in listing.items() if value)]
    request = Request("either", "GET", _ALL, parameters)
    return fetch_pages(list[ScheduleView], request, limit) if limit else fetch(list[ScheduleView], request)


def _replace(schedule_id: str, draft: object, if_match: str | None) -> Steps[ScheduleView]:
    request = Request("internal", "PUT", path(_ONE, schedule_id), body=draft, headers={"If-Match": if_match or "*"})
    return fetch(ScheduleView, request)


def _act(schedule_id: str, verb: str, body: object) -> Steps[ScheduleView]:
    return fetch(ScheduleView, Request("either", "POST", path(f"{_ONE}/{verb}", schedule_id), body=body))


def _act_on_matches(filters: Filters, everything: bool, verb: str, body: object) -> Steps[list[ScheduleView]]:
    parameters = [*filters.parameters(), ("all", everything)]
    return fetch(list[ScheduleView], Request("either", "POST", f"{_ALL}/{verb}", parameters, body))
