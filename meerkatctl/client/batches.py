"""The SDK's requests about batches of replays."""

from meerkatctl.client.filters import NO_FILTERS, Filters
from meerkatctl.client.operations import Request, Steps, fetch, fetch_pages, operation, path
from meerkatctl.core.batches import ReplayBatch, ReplayRequest

_ALL, _ONE = "/api/replays", "/api/replays/{}"


class BatchOperations:
    @operation
    def create_batch(
        self,
        request: ReplayRequest,
        filters: Filters = NO_FILTERS,
        *,
        schedule_id: str | None = None,
        everything: bool = False,
    ) -> Steps[ReplayBatch]:
        """Sends many past turns again: of one schedule, or of the matches. No filter at all needs `everything`."""
        parameters = [*filters.parameters(), ("schedule", schedule_id), ("all", everything)]
        return fetch(ReplayBatch, Request("either", "POST", _ALL, parameters, request))

    @operation
    def batches(self, *, limit: int | None = 100) -> Steps[list[ReplayBatch]]:
        """The batches of replays, newest first. A limit of None is all."""
        return fetch_pages(list[ReplayBatch], Request("either", "GET", _ALL), limit)

    @operation
    def batch(self, batch_id: str) -> Steps[ReplayBatch]:
        """How far one batch has come, and what it waits for. Raises `NotFound`."""
        return fetch(ReplayBatch, Request("either", "GET", path(_ONE, batch_id)))

    @operation
    def cancel_batch(self, batch_id: str) -> Steps[ReplayBatch]:
        """Cancels what is left of a batch. Calls in flight finish, and are not retried."""
        return fetch(ReplayBatch, Request("either", "DELETE", path(_ONE, batch_id)))
