"""What the dashboard shows. UPDATE_SNAPSHOTS=1 rewrites the screens in tests/data."""

import os
import re
from pathlib import Path

import pytest

from tests.support.scene import dashboard

pytestmark = pytest.mark.anyio


def matches_snapshot(name, screen):
    file = Path(__file__).parents[2] / f"data/screens/{name}.txt"
    screen = re.sub(r"(?<=sch_|run-)[a-z2-7]{16}", "x" * 16, screen)
    screen = re.sub(r"(?<=trace )[0-9a-f]{32}", "x" * 32, screen)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.write_text(screen)
    assert screen == file.read_text()


SIZES = pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=["80x24", "200x50"])


@SIZES
async def test_the_main_screens_match_their_snapshots(node, mend, size):
    answer = "503 the ledger is locked" if size[0] == 80 else "503 Service Unavailable: the ledger is locked"
    async with dashboard(node, size) as operator:
        for name, keys, signs in [
            ("list", [], ["2 failing since", "hide finished", "q Quit"]),
            ("help", ["question_mark"], ["Keys ("]),
            ("runs", ["escape", "enter"], ["└ #1", "left 0ms late", f"1    0ms   {answer}"]),
            ("why", ["2"], ["Its next turn is due", "Coming turns"]),
            ("api", ["3"], ["meerkat.internal:7070"]),
        ]:
            await operator.press(*keys)
            await operator.sees(*signs)
            await operator.pilot.pause()
            screen = operator.screen()
            if name != "api":  # where its lines break depends on the ids in them
                matches_snapshot(f"{name}-{size[0]}", screen)


@SIZES
async def test_the_api_tab_copies_its_request(node, mend, size):
    async with dashboard(node, size) as operator:
        await operator.sees("failing since")
        await operator.press("enter")
        await operator.sees("└ #1")
        await operator.press("3")
        await operator.sees("meerkat.internal:7070")
        await operator.press("y")
        assert operator.app.clipboard.startswith("curl -X POST http://meerkat.internal:7070/api/schedules/sch_")


@SIZES
async def test_the_activity_screen_can_show_only_failures(node, mend, size):
    async with dashboard(node, size) as operator:
        await operator.sees("failing since")
        await operator.press("v", "x")
        await operator.sees("state:failed", "close the day", without=["✓ done"])


async def test_a_refused_token_is_a_banner(node):
    node.create(name="first", cron="@yearly")
    async with dashboard(node, console_token="wrong") as operator:
        await operator.sees("Nothing could be read", "unknown or revoked")


async def test_a_lost_daemon_is_a_banner_that_clears_when_it_returns(node):
    node.create(name="first", cron="@yearly")
    async with dashboard(node) as operator:
        await operator.sees("first")
        node.stop()
        await operator.sees("is 0s old. Reconnecting", "first")
        node.clock.advance(90_000)
        await operator.sees("is 1m30s old")
        node.start().create(name="second", cron="@yearly")
        await operator.sees("second", without=["Reconnecting"])


async def test_the_header_counts_dates_that_failed_for_good(node, service):
    service.answers(500)
    node.rows(node.create(), 1)
    async with dashboard(node) as operator:
        await operator.sees("✗ 1 failing", "✓ 0 finished")


async def test_a_pane_that_is_squeezed_to_one_column_comes_back(node, mend):
    async with dashboard(node) as operator:
        await operator.sees("welcome mail")
        await operator.pilot.resize_terminal(1, 24)
        await operator.press("down")
        await operator.pilot.resize_terminal(80, 24)
        await operator.sees("welcome mail")
