"""A forecast on the command line."""

import shutil
from collections.abc import Sequence

from meerkatctl.cli.output.printing import on_terminal, print_lines, print_table, say
from meerkatctl.cli.output.times import Times
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import counted
from meerkatctl.core.wire import ForecastMinute
from meerkatctl.display import histogram

_ROUTES_DRAWN = 12


def print_forecast(forecast: Sequence[ForecastMinute], seconds: int, times: Times) -> None:
    """Drawn on a terminal. In a pipe, a line for each minute and route."""
    calls = counted(sum(each.calls for each in forecast), "call")
    say(f"{calls} to come in the next {durations.roughly(seconds * 1000)}")
    if not on_terminal():
        print_table((), [(times.brief(each.at), each.route, str(each.calls)) for each in forecast])
    elif forecast:

        def clock(moment: int) -> str:
            return times.exact(moment, "%H:%M")

        minutes, width = histogram.minutes_ahead(forecast, times.now, seconds), shutil.get_terminal_size().columns
        print_lines([*histogram.lines(forecast, minutes, width, _ROUTES_DRAWN, clock), ""])
        spikes = histogram.spikes(forecast, 5)
        rows = [(times.exact(each.at, "%H:%M %Z"), f"{each.by_route.total():,}", each.routes) for each in spikes]
        print_table(histogram.SPIKE_COLUMNS, rows)
