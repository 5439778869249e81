"""How schedules and runs look on the command line."""

import shutil
from collections.abc import Sequence

from meerkatctl.cli.output.printing import Format, on_terminal, print_fields, print_json, print_lines, print_list
from meerkatctl.cli.output.times import Times
from meerkatctl.client import DeletedView, Draft, RunView, ScheduleView, Version
from meerkatctl.core.explaining import cautions
from meerkatctl.core.routing import credentials
from meerkatctl.core.schedules.versions import last_of_fields, last_of_the_pause
from meerkatctl.core.schedules.view import spec_of
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import one_line, shorten
from meerkatctl.display import fields, wording
from meerkatctl.display.columns import Column

_SCHEDULE_COLUMNS = (
    Column("ID", 1),
    Column("NAME", is_name=True),
    Column("ROUTE", 2),
    Column("RULE", 3),
    Column("STATE"),
    Column("NEXT"),
    Column("LAST", 4),
)
_RUN_COLUMNS = (
    Column("ID"),
    Column("SCHEDULE", is_name=True),
    Column("ROUTE", 2),
    Column("ORGANISATION", 1),
    Column("DUE"),
    Column("ENDED"),
    Column("STATE"),
    Column("TRY", 4),
    Column("TOOK", 3),
    Column("DETAIL", 5, overflows=True),
)
_WIDE = 140  # columns of a terminal in which a run's route leaves room for its detail


# Any other field of a schedule gets a line by its kind.
_SHOWN_BY_HAND = (
    *("name", "description", "route_id", "target", "path", "method", "roles", "role", "tenant_id", "headers", "body"),
    *("every", "cron", "at", "timezone", "start_at", "end_at", "jitter", "catch_up", "on_missing_target", "paused"),
    *("in_", "rrule", "cumulative"),
)


def print_schedules(views: Sequence[ScheduleView], output: Format, times: Times, if_empty: str) -> None:
    def cells(view: ScheduleView) -> list[str]:
        if view.fault:
            last: str | None = f"set aside: {view.fault}"
        elif view.run_state:
            last = wording.activity(view, times.now)
        else:
            last = wording.pause(view) if view.paused else view.last_detail
        last = "; ".join(filter(None, ["silent" if view.silent else "", wording.slowness(view), last]))
        next_at = "" if view.paused or view.fault else times.brief(view.next_at)
        return [view.id, view.name, view.destination, wording.rule(view), view.state, next_at, last]

    print_list(views, output, _SCHEDULE_COLUMNS, cells, if_empty)


def print_deleted(views: Sequence[DeletedView], output: Format, times: Times) -> None:
    def cells(view: DeletedView) -> list[str]:
        deletion = [times.brief(view.deleted_at), view.deleted_by]
        return [view.id, view.name, view.destination, wording.rule(view), view.state, *deletion]

    columns = [*_SCHEDULE_COLUMNS[:5], Column("DELETED"), Column("BY", 4)]
    print_list(views, output, columns, cells, "nothing in the trash matches")


def print_versions(versions: Sequence[Version], output: Format, times: Times) -> None:
    if output is Format.JSON:
        print_json(versions)
    elif output is Format.IDS:
        print_lines(str(each.version) for each in versions)
    else:
        for each in versions:
            heading = f"version {each.version}: {each.action} by {each.actor}, {times.full(each.at)}"
            print_lines([heading, *wording.changes(each.changes)])


def print_run(row: RunView, times: Times) -> None:
    print_fields(
        [
            ("row", row.id),
            ("schedule", f"{row.schedule_name} ({row.schedule_id})"),
            ("route", row.route_id),
            ("organisation", row.tenant_id),
            ("state", f"{row.state}: {row.detail}"),
            ("try", f"{wording.origin(row)}, on {row.node}" if row.node else "never sent"),
            ("due", times.full(row.due_at)),
            ("started", f"{times.full(row.started_at)}, {durations.roughly(row.late_ms)} late"),
            ("took", durations.roughly(row.duration_ms)),
            ("run", row.run_id),
            ("turn", row.turn_id),
            ("trace", row.trace_id),
            ("answer", row.answer),
            ("output", f"meerkatctl logs {row.id}" if row.has_output else ""),
        ]
    )


def print_schedule(view: ScheduleView, versions: Sequence[Version], times: Times) -> None:
    change, pause = last_of_fields(versions), last_of_the_pause(versions)
    written = view.cron or one_line(view.rrule or "")
    pause_end = f", until {times.full(view.paused_until)}" if view.paused_until else ""
    print_fields(
        [
            ("name", view.name),
            ("id", view.id),
            ("description", view.description),
            ("call", wording.call(view)),
            ("rule", f"{written}: {wording.rule(view)}" if written else wording.rule(view)),
            ("starts", times.full(view.start_at)),
            ("ends", times.full(view.end_at)),
            ("jitter", view.jitter and wording.duration(view.jitter)),
            ("state", wording.pause(view) + pause_end if view.paused else view.state),
            ("paused", times.full(pause.at) if pause and view.paused else ""),
            ("slow", wording.slowness(view)),
            ("silent", "no run has succeeded in the time expected" if view.silent else ""),
            ("set aside", view.fault),
            ("run", view.run_state and f"{wording.activity(view, times.now)} ({view.run_id} on {view.claimed_by})"),
            ("next", times.full(view.next_at) + (f", {wording.cause(view.next_cause)}" if view.next_cause else "")),
            ("last", view.last_state and f"{view.last_state} {times.full(view.last_at)}: {view.last_detail}"),
            ("failing since", times.full(view.failing_since)),
            ("recent", " ".join(view.recent)),
            ("roles", ", ".join(view.roles)),
            ("organisation", view.tenant_id),
            *(("header", f"{name}: {value}") for name, value in credentials.hidden(view).headers.items()),
            ("body", shorten(bytes(view.body or b"").decode(), 200)),
            ("catch up", durations.spell(view.catch_up * durations.SECOND) if view.catch_up else "any lateness"),
            ("missing target", view.on_missing_target),
            *fields.lines(view, Draft, _SHOWN_BY_HAND, times.full),
            ("belongs to", view.owner),
            ("created", f"{times.full(view.created_at)} by {view.created_by}"),
            ("changed", change and f"{times.full(change.at)} by {change.actor}: {', '.join(change.changes)}"),
        ]
    )


def print_runs(
    rows: Sequence[RunView], output: Format, times: Times, *, of_one_schedule: bool = False, of_turns: bool = False
) -> None:
    """Lists runs. A terminal shows when each was due if the subject is turns; a pipe's columns never vary."""
    is_wide = on_terminal() and shutil.get_terminal_size().columns >= _WIDE
    shows_whose = is_wide and len({row.schedule_id for row in rows}) > 1
    shows_due = of_turns and on_terminal()
    is_shown = {
        "SCHEDULE": not (of_one_schedule and on_terminal()),
        "ROUTE": shows_whose and any(row.route_id for row in rows),
        "ORGANISATION": shows_whose and any(row.tenant_id for row in rows),
        "DUE": shows_due,
        "ENDED": not shows_due,
    }
    places = [place for place, column in enumerate(_RUN_COLUMNS) if is_shown.get(column.heading, True)]

    def cells(row: RunView) -> list[str]:
        took = durations.roughly(row.duration_ms) if row.run_id else ""
        whose = [row.id, row.schedule_name, row.route_id or "", row.tenant_id or ""]
        when = [times.brief(row.due_at), times.brief(row.ended_at)]
        every = [*whose, *when, row.state, wording.origin(row), took, wording.run_detail(row)]
        return [every[place] for place in places]

    columns = [_RUN_COLUMNS[place] for place in places]
    print_list(rows, output, columns, cells, "no runs have ended that match")


def print_run_as_it_ends(row: RunView, output: Format, times: Times) -> None:
    """One line a run, since the widths of a table are not known yet."""
    if output is Format.JSON:
        print_json(row, indent=-1)
    elif output is Format.TABLE and on_terminal():
        print_lines([run_line(row, times) + f"  [{row.id}]"])
    else:
        print_runs([row], output, times)


def run_line(row: RunView, times: Times) -> str:
    origin = f" ({wording.origin(row)})" if row.cause or row.attempt > 1 else ""
    return f"{times.exact(row.ended_at, '%H:%M:%S %Z')}  {row.schedule_name}: {row.state}{origin}: {row.detail}"


def coming_call(view: ScheduleView, which: str, times: Times) -> str:
    if view.paused:
        return "it is paused, so nothing goes out until it is resumed"
    if not view.next_at:
        return "its next turn comes after the run in flight" if view.run_state else "it has no turn to come"
    if view.catch_up and times.now - view.next_at > view.catch_up:
        return "its turn is later than its catch-up allows, so it is dropped"
    return f"{which} call " + (times.full(view.next_at) if view.next_at > times.now else "now")


def rule_warnings(view: ScheduleView) -> list[str]:
    return list(cautions.of_calendar(spec_of(view)))
