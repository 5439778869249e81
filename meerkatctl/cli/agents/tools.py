"""The tools. Each is a struct of its arguments, and its docstring is what the model is told of it."""

from operator import attrgetter
from typing import Annotated, ClassVar

from msgspec import Meta

from meerkatctl.cli.agents import answers
from meerkatctl.cli.agents.answers import Answer
from meerkatctl.cli.framework import inputs
from meerkatctl.client import Client, Draft, Filters, Invalid, ReplayRequest, ScheduleView
from meerkatctl.core.routing import credentials
from meerkatctl.core.schedules.filters import SCHEDULE_STATES
from meerkatctl.core.values.durations import DAY
from meerkatctl.core.values.moments import rfc3339
from meerkatctl.core.values.structs import Wire
from meerkatctl.core.values.text import listed
from meerkatctl.display import wording

_DEEPEST_RUN = 10_000
_REFERENCE = Meta(description="A schedule's id, or its exact name.")

When = Annotated[str | None, Meta(description="A duration ago, such as 12h or 7d, or a moment in RFC 3339.")]
Limit = Annotated[int, Meta(ge=1, le=100, description="At most this many.")]


class Summary(Wire, kw_only=True):
    """A schedule in a list."""

    id: str
    name: str
    route: str
    rule: str
    state: str
    next_at: int
    last_state: str | None = None
    last_detail: str | None = None
    failing_since: int | None = None
    paused_by: str | None = None
    paused_until: int | None = None
    pause_note: str | None = None
    run_id: str | None = None
    metadata: dict[str, str] = {}

    @classmethod
    def of(cls, view: ScheduleView) -> "Summary":
        shared = {name: getattr(view, name) for name in cls.__struct_fields__ if name not in ("route", "rule")}
        return cls(**shared, route=view.destination, rule=wording.rule(view))


class Tool(Wire, kw_only=True):
    name: ClassVar[str]

    def answer(self, client: Client) -> Answer:
        raise NotImplementedError


class _OfOne(Tool, kw_only=True):
    schedule: Annotated[str, _REFERENCE]

    def schedule_id(self, client: Client) -> str:
        return client.find(self.schedule).id


class _OfMany(Tool, kw_only=True):
    route: Annotated[str | None, Meta(description="Only this route's.")] = None
    tenant: Annotated[str | None, Meta(description="Only this organisation's.")] = None
    meta: Annotated[dict[str, str], Meta(description="Only with this metadata. ~ starts a regular expression.")] = {}
    limit: Limit = 25
    cursor: Annotated[str | None, Meta(description="The last answer's nextCursor, with the same arguments.")] = None

    def filters(self, client: Client, state: str | None = None, q: str | None = None) -> Filters:
        filters = Filters(meta=self.meta, route=self.route, tenant=self.tenant, state=state, q=q)
        client.check_filters(filters)
        return filters


class _OfThePast(_OfMany, kw_only=True):
    schedule: Annotated[str | None, _REFERENCE] = None
    since: When = None
    until: When = None

    def schedule_id(self, client: Client) -> str | None:
        return client.find(self.schedule).id if self.schedule else None


class ListSchedules(_OfMany, kw_only=True):
    """List schedules by name, each with its rule, its state and how its last run ended."""

    name = "list_schedules"
    state: Annotated[str | None, Meta(description=f"Some of {listed(SCHEDULE_STATES, 'and')}, with commas.")] = None
    search: Annotated[str | None, Meta(description="Part of a name.")] = None

    def answer(self, client: Client) -> Answer:
        filters = self.filters(client, self.state, self.search)
        views = client.schedules(filters, start=self.cursor, hide_bodies=True, limit=self.limit + 1)
        return answers.page("schedules", [*map(Summary.of, views)], self.limit, attrgetter("id"))


class ShowSchedule(_OfOne):
    """Show all of one schedule: what it calls, when, and where it stands. Credentials read as [hidden]."""

    name = "show_schedule"

    def answer(self, client: Client) -> Answer:
        return {"schedule": credentials.hidden(client.find(self.schedule))}


class ListRuns(_OfThePast, kw_only=True):
    """List ended runs, newest first, with what the service answered: of one schedule, or of all that match."""

    name = "list_runs"
    state: Annotated[str | None, Meta(description="Only runs that ended so, such as failed, with commas.")] = None
    undone: Annotated[bool, Meta(description="Only the last run of each turn that was never done.")] = False

    def answer(self, client: Client) -> Answer:
        schedule_id, filters = self.schedule_id(client), self.filters(client, self.state)
        since, until = _moment("since", self.since, client), _moment("until", self.until, client)
        # New runs push the cursor's row down the list, so it is looked for rather than counted to.
        for depth in (200, 1000, _DEEPEST_RUN) if self.cursor else (self.limit + 1,):
            rows = client.runs(schedule_id, filters, since=since, until=until, undone=self.undone, limit=depth)
            rest = answers.from_cursor(rows, self.cursor, attrgetter("id"))
            if len(rest) > self.limit or (len(rows) < depth and (rest or not self.cursor)):
                return answers.page("runs", rest, self.limit, attrgetter("id"))
        raise answers.lost_cursor()


class Why(_OfOne):
    """Explain why a schedule is not firing, or is failing, and what happens next."""

    name = "why"

    def answer(self, client: Client) -> Answer:
        why = client.why(self.schedule_id(client))
        return {"reasons": why.reasons, "warnings": why.warnings}


class Report(_OfThePast, kw_only=True):
    """Count what became of the turns that fell due: done, undone, owed and so on. By default, in the last day."""

    name = "report"
    by: Annotated[str, Meta(description="schedule, route, tenant, meta.KEY, or the hour or day in UTC.")] = "schedule"

    def answer(self, client: Client) -> Answer:
        until = _moment("until", self.until, client)
        since = _moment("since", self.since, client)
        if since is None:
            since = (until or inputs.now() // 1000) - DAY // 1000
        filters, schedule_id = self.filters(client), self.schedule_id(client)
        found = client.turn_report(filters, since=since, until=until, by=self.by, schedule_id=schedule_id)
        rows = answers.from_cursor(found.rows, self.cursor, attrgetter("key"))
        if self.cursor and not rows:
            raise answers.lost_cursor()
        gap = {"missingBefore": rfc3339(found.kept_since * 1000)} if found.kept_since else {}
        return answers.page("rows", rows, self.limit, attrgetter("key")) | gap


class Status(Tool):
    """Show the counts of schedules, the nodes, and all that needs attention: failures, holds and incidents."""

    name = "status"

    def answer(self, client: Client) -> Answer:
        return {"status": client.status()}


class ComingTurns(_OfOne, kw_only=True):
    """List a schedule's open runs, and the turns that it has to come."""

    name = "coming_turns"
    limit: Limit = 10

    def answer(self, client: Client) -> Answer:
        return {"turns": client.occurrences(self.schedule_id(client), self.limit)}


class Pause(_OfOne, kw_only=True):
    """Stop a schedule's new calls, retries included. A run in flight is left alone."""

    name = "pause"
    note: Annotated[str | None, Meta(description="Why, for whoever looks next.")] = None
    duration: Annotated[str | None, Meta(description="Resume after this long, such as 2h. Default: never.")] = None

    def answer(self, client: Client) -> Answer:
        until = inputs.from_now("duration", self.duration) if self.duration else None
        return {"schedule": Summary.of(client.pause(self.schedule_id(client), note=self.note, until=until))}


class Resume(_OfOne, kw_only=True):
    """End a schedule's pause. Its latest missed turn then calls the service."""

    name = "resume"
    skip_missed: Annotated[bool, Meta(description="Drop the missed turn instead.")] = False

    def answer(self, client: Client) -> Answer:
        return {"schedule": Summary.of(client.resume(self.schedule_id(client), skip_missed=self.skip_missed))}


class Run(_OfOne):
    """Call a schedule's service now. It uses up a single date. It does not wait: list_runs has the result."""

    name = "run"

    def answer(self, client: Client) -> Answer:
        return {"schedule": Summary.of(client.run(self.schedule_id(client)))}


class Replay(_OfOne, kw_only=True):
    """Send a schedule's undone turns again, with today's payload. With row, send that one turn, even if it is done."""

    name = "replay"
    row: Annotated[str | None, Meta(description="The id of one of its rows in list_runs.")] = None
    since: When = None
    until: When = None
    dry_run: Annotated[bool, Meta(description="Only count the turns.")] = False

    def answer(self, client: Client) -> Answer:
        schedule_id = self.schedule_id(client)
        if self.row and (self.since or self.until or client.get_run(self.row).schedule_id != schedule_id):
            raise Invalid("row: give one of this schedule's rows, without since and until")
        request = ReplayRequest(
            which="rows" if self.row else "undone",
            rows=[self.row] if self.row else [],
            since=_moment("since", self.since, client),
            until=_moment("until", self.until, client),
            dry_run=self.dry_run,
        )
        return {"batch": client.create_batch(request, schedule_id=None if self.row else schedule_id)}


class Cancel(_OfOne):
    """End a schedule's run in flight as cancelled. Its later turns still come."""

    name = "cancel"

    def answer(self, client: Client) -> Answer:
        client.cancel(schedule_id := self.schedule_id(client))
        return {"schedule": Summary.of(client.get(schedule_id))}


class UpsertSchedule(Tool, kw_only=True):
    """Create a schedule, or replace all the fields of the one that has this key. A manifest's cannot be replaced."""

    name = "upsert_schedule"
    key: Annotated[dict[str, str], Meta(description='The metadata that identifies it, such as {"job": "digest"}.')]
    schedule: Draft

    def answer(self, client: Client) -> Answer:
        return {"schedule": Summary.of(client.upsert(self.key, self.schedule))}


class DeleteSchedule(_OfOne):
    """Put one schedule in the trash."""

    name = "delete_schedule"

    def answer(self, client: Client) -> Answer:
        client.delete((view := client.find(self.schedule)).id)
        return {"deleted": {"id": view.id, "name": view.name}}


READING: tuple[type[Tool], ...] = (ListSchedules, ShowSchedule, ListRuns, Why, Report, Status, ComingTurns)
ACTING: tuple[type[Tool], ...] = (Pause, Resume, Run, Replay, Cancel)
WRITING: tuple[type[Tool], ...] = (UpsertSchedule, DeleteSchedule)


def _moment(argument: str, text: str | None, client: Client) -> int | None:
    return inputs.ago_or_moment(argument, text, client.context.timezone)
