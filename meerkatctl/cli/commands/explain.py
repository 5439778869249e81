"""meerkatctl next, and why."""

from collections.abc import Callable
from itertools import islice
from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage, command, group
from meerkatctl.cli.framework.inputs import Ref
from meerkatctl.cli.output import schedule_views
from meerkatctl.cli.output.printing import Format, Output, on_terminal, print_json, print_lines, say, wrapped
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client
from meerkatctl.core.errors import about
from meerkatctl.core.timing import cron
from meerkatctl.core.timing.calendars import calendar
from meerkatctl.core.values import moments, zones
from meerkatctl.core.values.text import printable
from meerkatctl.core.wire import MAX_OCCURRENCES
from meerkatctl.display import wording

app = group()


@command(app, "next", "meerkatctl next close\nmeerkatctl next --cron '30 2 * * *' --timezone Europe/Paris -n 10")
def next_turns(
    connect: Callable[[], Client],
    ref: Annotated[str | None, typer.Argument(metavar="[REF]", help="A schedule's name or id.")] = None,
    expression: Annotated[str | None, typer.Option("--cron", metavar="EXPRESSION", help="Try a calendar.")] = None,
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="Its IANA zone. Default UTC.")] = None,
    after: Annotated[str | None, typer.Option(metavar="MOMENT", help="Start from here instead of now.")] = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=MAX_OCCURRENCES, metavar="N", help="How many.")] = 5,
    output: Output = Format.TABLE,
) -> None:
    """Show the turns to come, and the rule in words. With --cron it needs no daemon."""
    if expression is not None and ref is None:
        _try_calendar(expression, timezone or "UTC", after, count, output)
    elif ref is not None and (expression, timezone, after) == (None, None, None):
        _show_schedule(connect(), ref, count, output)
    else:
        raise WrongUsage("give a schedule's REF alone, or --cron with its --timezone and --after")


@command(app, "why", "meerkatctl why close")
def why(client: Client, ref: Ref, output: Output = Format.TABLE) -> None:
    """Say why a schedule is not firing, or is failing."""
    answer = client.why(client.find(ref).id)
    if output is Format.JSON:
        print_json(answer)
    else:
        print("\n".join(wrapped(printable(reason)) for reason in answer.reasons), flush=True)


def _try_calendar(expression: str, timezone: str, after: str | None, count: int, output: Format) -> None:
    with about("--cron"):
        cron.parse(expression)
    with about("--timezone"):
        zones.zone(timezone)
    with about("--after"):
        start = inputs.now() if after is None else moments.parse_text(after)
    turns = list(islice(calendar(expression, timezone).firings(start), count))
    if output is Format.JSON:
        print_json([moments.rfc3339(turn) for turn in turns])
    else:
        say(wording.calendar(expression, timezone) + ("" if turns else "; no turn is left before the year 2201"))
        print_lines(_turn(turn // 1000, Times(timezone)) for turn in turns)
    for warning in cron.uneven_steps(expression):
        say(f"warning: {warning}")


def _show_schedule(client: Client, ref: str, count: int, output: Format) -> None:
    view = client.find(ref)
    turns, times = client.occurrences(view.id, count), Times(client.context.timezone or view.timezone)
    if output is Format.JSON:
        print_json(turns)
    else:
        say(wording.rule(view) + (f"; {wording.pause(view)}" if view.paused else "" if turns else "; it is finished"))
        print_lines(f"{_turn(turn.due_at, times)}  {wording.occurrence(turn)}".rstrip() for turn in turns)
    for warning in schedule_views.rule_warnings(view):
        say(f"warning: {warning}")


def _turn(moment: int, times: Times) -> str:
    return times.full(moment) if on_terminal() else times.brief(moment)
