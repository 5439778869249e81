"""A night's history on a real daemon at a fixed clock, for the dashboard's tests and the README's screenshot."""

import asyncio
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace
from textual.events import Key

from meerkat_tui import Dashboard
from meerkatctl.client import Filters, Report, Route
from meerkatctl.core.values.durations import HOUR, MINUTE
from tests.support.node import Node
from tests.support.service import Service
from tests.support.waiting import until


def set_the_scene(node, service):
    """The billing service has been failing since the small hours."""
    client, broken = node.client, []

    def answer(handler):
        if broken and handler.path.startswith("/billing"):
            return 503, {}, b"the ledger is locked"
        return 202 if handler.path.endswith("/report") else 200

    def pass_time(length):
        node.leap(length)
        until(lambda: all(view.run_state != "calling" for view in client.schedules()))

    service.answers(answer)
    for route in ("billing", "stations", "reports"):
        client.put_route(Route(id=route, upstream=f"{service.url}/{route}"))
    node.create(name="close the day", routeId="billing", cron="0 2 * * *", timezone="Europe/Paris")
    node.create(name="send invoices", routeId="billing", cron="0 */2 * * *")
    node.create(name="monthly statement", routeId="billing", cron="0 6 1 * *")
    for station in (7, 42):
        node.create(name=f"station {station}", routeId="stations", every="PT2H", metadata={"station": str(station)})
    node.create(name="welcome mail", routeId="stations")
    client.pause(node.create(name="purge [/old] rows", routeId="reports", cron="@weekly"), note="waiting for legal")
    for length in [0] + [2 * HOUR] * 5:
        pass_time(length)
    broken.append(True)
    for length in (2 * HOUR, MINUTE // 2, 2 * MINUTE, HOUR - 5 * MINUTE // 2, MINUTE // 2, 2 * MINUTE, 11 * MINUTE):
        pass_time(length)
    report = node.create(name="build the report", routeId="reports", path="/report", every="P1D")
    pass_time(0)
    client.report(report, Report(run=client.get(report).run_id, progress=40, detail="4,800 of 12,000 rows"))
    return broken.clear


@asynccontextmanager
async def dashboard(node, size=(80, 24), filters=None, **context):
    given = replace(node.client.context, **{"timezone": "Europe/Paris"} | context)
    app = Dashboard(given, "prod", filters or Filters(), clock=lambda: node.clock.now() / 1000)
    # A thread that is still connecting when its client closes leaves a socket open, so the client waits for them all.
    loop, readers, close = asyncio.get_running_loop(), ThreadPoolExecutor(), app.state.client.close
    loop.set_default_executor(readers)
    app.state.client.close = lambda: None
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            yield Operator(pilot)
    finally:
        loop.set_default_executor(ThreadPoolExecutor())
        readers.shutdown()
        close()


class Operator:
    def __init__(self, pilot):
        self.pilot, self.app, self.presses = pilot, pilot.app, 0

    def screen(self):
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips) + "\n"

    async def press(self, *keys):
        self.presses += len(keys)
        await self.pilot.press(*keys)

    def burst(self, *keys):
        """As a slow link delivers them: all at once."""
        for key in keys:
            self.app.post_message(Key({"/": "slash", " ": "space"}.get(key, key), key if len(key) == 1 else None))

    async def type(self, text):
        await self.pilot.press(*text)

    async def sees(self, *texts, without=()):
        for _ in range(1000):
            await self.pilot.pause(0.02)
            screen = self.screen()
            if all(text in screen for text in texts) and not any(text in screen for text in without):
                return screen
        raise AssertionError(f"expected {texts} without {without} in:\n{screen}")


async def _screenshot(node):
    async with dashboard(node, (100, 24), colour="red") as operator:
        await operator.sees("2 failing since", "q Quit")
        svg = operator.app.export_screenshot(title="meerkatctl dashboard")
    return re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # it would fetch a font from the web


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Service() as service:
        node = Node(Path(folder), node="node-1").start()
        try:
            set_the_scene(node, service)
            Path(sys.argv[1]).write_text(asyncio.run(_screenshot(node)))
        finally:
            node.stop()
