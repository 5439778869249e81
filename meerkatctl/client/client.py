"""The typed client."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

import msgspec

from meerkatctl.client import contexts
from meerkatctl.client.admin import Admin
from meerkatctl.client.contexts import Context
from meerkatctl.client.transport import Parameters, Plane, Transport, decode, path
from meerkatctl.core.errors import Conflict, NotFound, Unavailable, Unreachable
from meerkatctl.core.explaining.views import draft_of
from meerkatctl.core.schedules.fields import Draft
from meerkatctl.core.schedules.filters import META
from meerkatctl.core.values.text import quoted
from meerkatctl.core.wire import (
    Event,
    Occurrence,
    PauseRequest,
    Recheck,
    Report,
    ResumeRequest,
    RunRequest,
    RunView,
    ScheduleView,
    Why,
)
from meerkatctl.display import wording
from meerkatctl.manifests.planning import ApplyRequest, Plan

_ONE = "/api/schedules/{}"
_CREATE_WAITS = (0.1, 0.4)  # seconds between tries


@dataclass(frozen=True, kw_only=True)
class Filters:
    """All must hold. A metadata value that starts with `~` is an RE2 search."""

    meta: Mapping[str, str] | Sequence[tuple[str, str]] = field(default_factory=dict)
    route: str | None = None
    tenant: str | None = None
    state: str | None = None
    name: str | None = None
    q: str | None = None
    paused_by: str | None = None

    def parameters(self) -> Parameters:
        pairs = self.meta.items() if isinstance(self.meta, Mapping) else self.meta
        named = {"route": self.route, "tenant": self.tenant, "state": self.state, "name": self.name, "q": self.q}
        plain = [(name, value) for name, value in (named | {"pausedBy": self.paused_by}).items() if value is not None]
        return [*((META + key, value) for key, value in pairs), *plain]


NO_FILTERS = Filters()


class Client(Admin):
    """Speaks to both planes, picking one for each call. It raises a `Refusal`, or `Unreachable`.

    Without a context it connects as the command line does; a string names a saved context.
    """

    def __init__(self, context: Context | str | None = None, *, timeout: float = 120) -> None:
        self.context_name, self.context = ("", context) if isinstance(context, Context) else contexts.resolve(context)
        self._transport = Transport(self.context, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def create(self, draft: Draft | Mapping[str, object], *, idempotency_key: str | None = None) -> ScheduleView:
        """Tries again if the daemon does not answer, under one key, so it never makes two."""
        headers = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        for wait in _CREATE_WAITS:
            try:
                return self._schedule("internal", "POST", "/api/schedules", draft, headers)
            except (Unreachable, Unavailable):
                time.sleep(wait)
        return self._schedule("internal", "POST", "/api/schedules", draft, headers)

    def schedules(
        self,
        filters: Filters = NO_FILTERS,
        *,
        sort: str | None = None,
        reverse: bool = False,
        start: str | None = None,
        hide_finished_dates: bool = False,
        limit: int | None = None,
    ) -> list[ScheduleView]:
        """`start` is the id of a schedule at whose place in the order the list begins."""
        listing = {"sort": sort, "reverse": reverse, "from": start, "hideFinishedDates": hide_finished_dates}
        parameters = [*filters.parameters(), *((name, value) for name, value in listing.items() if value)]
        if limit:
            return list(self._pages("either", "/api/schedules", list[ScheduleView], parameters, limit))
        return decode(self._transport.send("either", "GET", "/api/schedules", parameters), list[ScheduleView])

    def get(self, schedule_id: str) -> ScheduleView:
        return self._schedule("either", "GET", path(_ONE, schedule_id))

    def find(self, reference: str) -> ScheduleView:
        """By id, by name, or by the start of an id."""
        matches = self.schedules(Filters(name=reference), limit=11) if reference else []
        if reference.startswith("sch_"):
            try:
                return self.get(reference)
            except NotFound:
                by_prefix = self.schedules(Filters(q=reference), limit=100)
                matches += [each for each in by_prefix if each.id.startswith(reference) and each not in matches]
        if not matches:
            raise NotFound(f"no schedule is named {quoted(reference)} or has such an id; see meerkatctl schedule list")
        if len(matches) > 1:
            candidates = ", ".join(
                f"{each.id} ({each.name}, {wording.destination(each)} {each.path})" for each in matches[:10]
            )
            more = " and more" if len(matches) > 10 else ""
            raise Conflict(f"{quoted(reference)} could be {candidates}{more}; use one id")
        return matches[0]

    def replace(
        self, schedule_id: str, draft: Draft | Mapping[str, object], *, if_match: str | None = None
    ) -> ScheduleView:
        return self._schedule("internal", "PUT", path(_ONE, schedule_id), draft, {"If-Match": if_match or "*"})

    def update(self, schedule_id: str, change: Callable[[Draft], Draft | Mapping[str, object]]) -> ScheduleView:
        """Reads, changes and writes back. Raises `Stale` if someone else wrote in between."""
        response = self._transport.send("internal", "GET", path(_ONE, schedule_id))
        draft = change(draft_of(decode(response, ScheduleView)))
        return self.replace(schedule_id, draft, if_match=response.headers["ETag"])

    def delete(self, schedule_id: str) -> None:
        self._transport.send("either", "DELETE", path(_ONE, schedule_id))

    def pause(self, schedule_id: str, *, note: str | None = None, until: str | float | None = None) -> ScheduleView:
        return self._schedule(
            "either", "POST", path(f"{_ONE}/pause", schedule_id), PauseRequest(note=note, until=until)
        )

    def resume(self, schedule_id: str, *, skip_missed: bool = False) -> ScheduleView:
        request = ResumeRequest(skip_missed=skip_missed)
        return self._schedule("either", "POST", path(f"{_ONE}/resume", schedule_id), request)

    def pause_matching(
        self, filters: Filters, *, everything: bool = False, note: str | None = None, until: str | float | None = None
    ) -> list[ScheduleView]:
        return self._bulk("pause", filters, everything, PauseRequest(note=note, until=until))

    def resume_matching(
        self, filters: Filters, *, everything: bool = False, skip_missed: bool = False
    ) -> list[ScheduleView]:
        return self._bulk("resume", filters, everything, ResumeRequest(skip_missed=skip_missed))

    def recheck(self) -> Recheck:
        """Tries again every schedule that is set aside."""
        return decode(self._transport.send("either", "POST", "/api/schedules/recheck"), Recheck)

    def apply(self, request: ApplyRequest) -> Plan:
        return decode(self._transport.send("internal", "POST", "/api/schedules/apply", body=request), Plan)

    def run(self, schedule_id: str, *, replay_of: str | None = None) -> ScheduleView:
        return self._schedule("either", "POST", path(f"{_ONE}/run", schedule_id), RunRequest(replay_of=replay_of))

    def cancel(self, schedule_id: str) -> None:
        self._transport.send("either", "DELETE", path(f"{_ONE}/run", schedule_id))

    def report(self, schedule_id: str, report: Report) -> None:
        """Raises `RunClosed` when the job should stop."""
        self._transport.send("internal", "PATCH", path(f"{_ONE}/run", schedule_id), body=report)

    def runs(
        self,
        schedule_id: str | None = None,
        filters: Filters = NO_FILTERS,
        *,
        since: str | float | None = None,
        until: str | float | None = None,
        limit: int | None = 100,
    ) -> list[RunView]:
        """Ended runs, newest first, of one schedule or of all. `state` is the run's. A limit of None is all."""
        target = path(f"{_ONE}/runs", schedule_id) if schedule_id else "/api/runs"
        parameters = [*filters.parameters(), ("since", since), ("until", until)]
        return list(self._pages("either", target, list[RunView], parameters, limit))

    def get_run(self, row_id: str) -> RunView:
        return decode(self._transport.send("either", "GET", path("/api/runs/{}", row_id)), RunView)

    def occurrences(self, schedule_id: str, count: int = 10) -> list[Occurrence]:
        response = self._transport.send("either", "GET", path(f"{_ONE}/occurrences", schedule_id), [("count", count)])
        return decode(response, list[Occurrence])

    def why(self, schedule_id: str) -> Why:
        return decode(self._transport.send("either", "GET", path(f"{_ONE}/why", schedule_id)), Why)

    @contextmanager
    def events(self) -> Iterator[Iterator[Event]]:
        """Every change from the moment that the block is entered, until the daemon ends the stream."""
        with self._transport.events("either", "GET", "/api/events") as data:
            yield (msgspec.json.decode(each, type=Event) for each in data)

    def _schedule(
        self, plane: Plane, method: str, target: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> ScheduleView:
        return decode(self._transport.send(plane, method, target, (), body, headers), ScheduleView)

    def _bulk(self, verb: str, filters: Filters, everything: bool, request: object) -> list[ScheduleView]:
        parameters = [*filters.parameters(), ("all", everything)]
        response = self._transport.send("either", "POST", f"/api/schedules/{verb}", parameters, request)
        return decode(response, list[ScheduleView])
