"""meerkatctl next, and why."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage, command, group
from meerkatctl.cli.framework.inputs import FilterFlags, OneSchedule
from meerkatctl.cli.output import schedule_views
from meerkatctl.cli.output.forecast import print_forecast
from meerkatctl.cli.output.printing import Format, Output, on_terminal, print_json, print_lines, say, warn, wrapped
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client
from meerkatctl.core.errors import about
from meerkatctl.core.explaining import cautions, forecast
from meerkatctl.core.schedules.checks import read_schedule
from meerkatctl.core.schedules.fields import Spec
from meerkatctl.core.schedules.view import ScheduleView
from meerkatctl.core.timing import cron, icalendar
from meerkatctl.core.timing.calendars import calendar
from meerkatctl.core.values import decoding, durations, moments
from meerkatctl.core.values.text import printable
from meerkatctl.core.wire import MAX_OCCURRENCES
from meerkatctl.display import recurrence, wording

app = group()


@dataclass
class CalendarFlags:
    cron: Annotated[str | None, typer.Option(metavar="EXPRESSION", help="Try a calendar.")] = None
    rrule: Annotated[str | None, typer.Option(metavar="RULE", help="Or one of RFC 5545, from --start-at.")] = None
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="Its IANA zone. Default UTC.")] = None
    holidays: Annotated[str | None, typer.Option(metavar="PLACE", help="Its holidays, as FR, US-NY or NYSE.")] = None
    skip_date: Annotated[list[str] | None, typer.Option(metavar="DATE", help="Or FIRST..LAST. Repeats.")] = None
    every_weeks: Annotated[int | None, typer.Option(metavar="N", help="Only every Nth week, from its start.")] = None
    start_at: Annotated[str | None, typer.Option(metavar="MOMENT", help="No turn before this.")] = None
    after: Annotated[str | None, typer.Option(metavar="MOMENT", help="Look from here instead of now.")] = None

    def spec(self) -> Spec:
        """Checked by the rules of a schedule."""
        if self.cron is not None:
            with about("--cron"):
                cron.parse(self.cron)
        with about("--rrule"):
            own_zone = None if self.rrule is None else icalendar.read(self.rrule).timezone
        timezone = self.timezone or own_zone or "UTC"
        inputs.check_timezone(timezone)
        written = {
            "cron": self.cron,
            "rrule": self.rrule,
            "timezone": timezone,
            "holidays": self.holidays,
            "skipDates": inputs.names(self.skip_date),
            "everyWeeks": self.every_weeks,
            "startAt": inputs.moment("--start-at", self.start_at, timezone),
        }
        return read_schedule(decoding.as_fields(written | {"name": "trial", "routeId": "none"})).spec


@command(
    app,
    "next",
    """
    meerkatctl next close
    meerkatctl next --cron '30 2 * * *' --timezone Europe/Paris -n 10
    meerkatctl next --cron '0 18 LW * *' --holidays BE
    meerkatctl next --rrule 'FREQ=DAILY;INTERVAL=3' --start-at 2030-03-25T09:00:00Z
    meerkatctl next --all --within 1h
    """,
)
def next_turns(
    connect: Callable[[], Client],
    trial: CalendarFlags,
    where: FilterFlags,
    ref: Annotated[str | None, typer.Argument(metavar="[REF]", help="A schedule's name or id.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Forecast the calls of all that match.")] = False,
    within: Annotated[str | None, typer.Option(metavar="DURATION", help="With --all: up to 1d. Default 1h.")] = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=MAX_OCCURRENCES, metavar="N", help="How many.")] = 5,
    output: Output = Format.TABLE,
) -> None:
    """Show the turns to come, and the rule in words. With --cron or --rrule it needs no daemon."""
    is_trial, is_forecast = trial != CalendarFlags(), everything or within is not None
    if is_forecast and ref is None and not is_trial:
        _show_forecast(connect(), where, within or "1h", output)
    elif (trial.cron, trial.rrule) != (None, None) and ref is None and not is_forecast:
        _try_calendar(trial.spec(), trial.after, count, output)
    elif ref is not None and where.can_go_with_a_ref and not (is_trial or is_forecast):
        _show_schedule(client := connect(), where.find(client, ref), count, output)
    else:
        raise WrongUsage("give a schedule's REF alone, --cron or --rrule with its other flags, or --all with filters")


@command(app, "why", "meerkatctl why close")
def why(client: Client, schedule: OneSchedule, output: Output = Format.TABLE) -> None:
    """Say why a schedule is not firing, or is failing."""
    answer = client.why(schedule.find(client).id)
    if output is Format.JSON:
        print_json(answer)
    else:
        print("\n".join(wrapped(printable(reason)) for reason in answer.reasons), flush=True)


def _try_calendar(spec: Spec, after: str | None, count: int, output: Format) -> None:
    start = moments.parse(inputs.moment("--after", after, spec.timezone) or inputs.now() / 1000)
    turns = list(islice(calendar(spec).firings(max(start, (spec.start_at or 0) - 1)), count))
    if output is Format.JSON:
        print_json([moments.rfc3339(turn) for turn in turns])
    else:
        say(recurrence.in_words(spec) + ("" if turns else "; no turn is left"))
        print_lines(_turn(turn // 1000, Times(spec.timezone)) for turn in turns)
    warn(*cautions.of_calendar(spec))


def _show_schedule(client: Client, view: ScheduleView, count: int, output: Format) -> None:
    turns, times = client.occurrences(view.id, count), Times(client.context.timezone or view.timezone)
    if output is Format.JSON:
        print_json(turns)
    else:
        say(wording.rule(view) + (f"; {wording.pause(view)}" if view.paused else "" if turns else "; it is finished"))
        print_lines(f"{_turn(turn.due_at, times)}  {wording.occurrence(turn)}".rstrip() for turn in turns)
    warn(*schedule_views.rule_warnings(view))


def _show_forecast(client: Client, where: FilterFlags, within: str, output: Format) -> None:
    if output is Format.IDS:
        raise WrongUsage("a forecast has no ids; use -o json")
    with about("--within"):
        length = forecast.read_within(durations.to_iso(within))
    where.check(client)
    minutes = client.forecast(where.filters(), within=within)
    if output is Format.JSON:
        print_json(minutes)
    else:
        print_forecast(minutes, length // durations.SECOND, Times(client.context.timezone))


def _turn(moment: int, times: Times) -> str:
    return times.full(moment) if on_terminal() else times.brief(moment)
