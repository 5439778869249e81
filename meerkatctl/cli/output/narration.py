"""Tells what the demo's daemon does, as it happens."""

import time
from contextlib import suppress

from meerkatctl.cli.output.printing import print_lines, say
from meerkatctl.cli.output.schedule_views import run_line
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, Context, Filters
from meerkatctl.display import wording


def narrate(context: Context, until: float) -> None:
    times, told = Times(), set[object]()
    with Client(context) as client, suppress(KeyboardInterrupt):
        say("A daemon on a throwaway database is calling a sample service. Ctrl-C ends it. Join in from another shell:")
        say(f"  export MEERKAT_CONSOLE_URL={context.console_url} MEERKAT_CONSOLE_TOKEN={context.console_token}")
        say("  meerkatctl schedule list")
        while time.monotonic() < until:
            news: dict[object, str] = {row.id: run_line(row, times) for row in reversed(client.runs(limit=50))}
            for view in client.schedules(Filters(state="running"), hide_bodies=True):
                if view.run_state == "accepted":
                    line = f"{times.exact(time.time(), '%H:%M:%S %Z')}  {view.name}: {wording.activity(view)}"
                    news[view.run_id, view.progress] = line
            print_lines(line for key, line in news.items() if key not in told)
            told = set(news)
            time.sleep(0.2)
