"""The SDK's requests about the trash."""

from meerkatctl.client.filters import NO_FILTERS, Filters, Metadata
from meerkatctl.client.operations import Request, Steps, fetch, fetch_pages, operation, path
from meerkatctl.client.references import CANDIDATES_SHOWN, the_only_one
from meerkatctl.core.schedules.view import DeletedView, ScheduleView


class TrashOperations:
    @operation
    def deleted(
        self,
        filters: Filters = NO_FILTERS,
        *,
        deleted_by: str | None = None,
        since: str | float | None = None,
        hide_bodies: bool = False,
        limit: int | None = None,
    ) -> Steps[list[DeletedView]]:
        """The schedules in the trash that match, the last to be deleted first. `deleted_by` is a token's name."""
        parameters = [*filters.parameters(), ("deletedBy", deleted_by), ("since", since), ("hideBodies", hide_bodies)]
        return fetch_pages(list[DeletedView], Request("either", "GET", "/api/trash", parameters), limit)

    @operation
    def find_deleted(self, reference: str, *, meta: Metadata = ()) -> Steps[DeletedView]:
        """One schedule in the trash, by its name, its id, or the start of its id. Raises `Conflict` if several fit."""
        wanted = Filters(q=reference, meta=meta) if reference.startswith("sch_") else Filters(name=reference, meta=meta)
        request = Request("either", "GET", "/api/trash", wanted.parameters())
        matches = yield from fetch_pages(list[DeletedView], request, CANDIDATES_SHOWN + 1)
        return the_only_one(reference, matches, "schedule list --deleted", is_narrowed=bool(meta))

    @operation
    def restore(self, schedule_id: str) -> Steps[ScheduleView]:
        """Brings a schedule back with its history, versions and pause.

        It raises `Conflict` if its route is gone or its place taken.
        """
        return fetch(ScheduleView, Request("either", "POST", path("/api/trash/{}/restore", schedule_id)))

    @operation
    def restore_matching(
        self,
        filters: Filters = NO_FILTERS,
        *,
        deleted_by: str | None = None,
        since: str | float | None = None,
        everything: bool = False,
    ) -> Steps[list[ScheduleView]]:
        """Brings back every match whose place no live schedule has taken. No filter at all needs `everything`."""
        parameters = [*filters.parameters(), ("deletedBy", deleted_by), ("since", since), ("all", everything)]
        return fetch(list[ScheduleView], Request("either", "POST", "/api/trash/restore", parameters))
