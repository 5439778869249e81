"""Tells what the demo's daemon does, as it happens."""

import time
from collections.abc import Iterator
from contextlib import suppress

from meerkatctl.cli.output.printing import print_lines, say
from meerkatctl.cli.output.schedule_views import run_line
from meerkatctl.cli.output.times import Times
from meerkatctl.client import Client, Context, Filters
from meerkatctl.core.values.text import counted
from meerkatctl.display import wording

_SHOP = Filters(route="shop")  # the other routes have too many runs to tell of each

News = Iterator[tuple[object, str]]  # each line with what tells it from the others, so that it is told once


def narrate(context: Context, until: float) -> None:
    times, told = Times(), set[object]()
    with Client(context) as client, suppress(KeyboardInterrupt):
        say("A daemon on a throwaway database is calling sample services. Ctrl-C ends it. Join in from another shell:")
        say(f"  export MEERKAT_CONSOLE_URL={context.console_url} MEERKAT_CONSOLE_TOKEN={context.console_token}")
        say("  meerkatctl schedule list")
        while time.monotonic() < until:
            clock = times.exact(time.time(), "%H:%M:%S %Z")
            news: dict[object, str] = {
                row.id: run_line(row, times) for row in reversed(client.runs(filters=_SHOP, limit=50))
            }
            news |= {key: f"{clock}  {line}" for key, line in (*_progress(client), *_outage(client))}
            print_lines(line for key, line in news.items() if key not in told)
            told = set(news)
            time.sleep(0.2)


def _progress(client: Client) -> News:
    for view in client.schedules(Filters(route="shop", state="running"), hide_bodies=True):
        if view.run_state == "accepted":
            yield (view.run_id, view.progress), f"{view.name}: {wording.activity(view)}"


def _outage(client: Client) -> News:
    status, incidents = client.status(), client.incidents(with_resolved=True)
    failure = next((each for each in client.failures() if each.route == "billing"), None)
    if failure:
        yield "began", f"route billing is failing: {failure.answer}"
    for route, hold in status.holds.items():
        yield ("held", route), f"route {route} is held by the {hold.by}; its turns wait"
    for each in incidents:
        yield (each.id, each.resolved_at), f"alert {each.alert}: {each.text}"
    if incidents and not (failure or status.holds or status.incidents):
        yield "over", f"the outage is over, with {counted(status.undone, 'turn')} undone"
