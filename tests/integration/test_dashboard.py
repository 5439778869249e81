"""The dashboard, driven by keys against a real daemon. UPDATE_SNAPSHOTS=1 rewrites the screens in tests/data."""

import os
import re
from pathlib import Path

import pytest

from meerkat_tui.listing import parse_filter, spell_filter
from meerkatctl.client import ApplyRequest, Filters, json_body
from tests.support.scene import dashboard, set_the_scene
from tests.support.waiting import free_port, until

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def node(start_node):
    return start_node(internal_url="http://meerkat.internal:7070", console_port=free_port())


@pytest.fixture
def mend(node, service):
    return set_the_scene(node, service)


def matches_snapshot(name, screen):
    file = Path(__file__).parents[1] / f"data/screens/{name}.txt"
    screen = re.sub(r"(?<=sch_|run-)[a-z2-7]{16}", "x" * 16, screen)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.write_text(screen)
    assert screen == file.read_text()


async def test_the_operators_night_takes_under_ten_keys(node, mend):
    def billing():
        return node.client.schedules(Filters(route="billing"))

    async with dashboard(node) as operator:
        await operator.sees("failing since 02:00", "503 Service Unavailable: the ledger is")
        await operator.press("f", "a", "p")
        await operator.sees("Pause 3 schedules")
        await operator.type("ledger")
        await operator.press("enter")
        await operator.sees("‖ 4 paused")
        assert [view.pause_note for view in billing()] == ["ledger"] * 3
        mend()
        await operator.press("u")
        await operator.sees("‖ 1 paused")
        await operator.press("enter")
        await operator.sees("#3 retry")
        await operator.press("R")
        await operator.sees("┌ #4 replay", "✓ done")
    assert operator.presses <= 10
    assert [view.last_state for view in billing() if view.name == "close the day"] == ["done"]


@pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=["80x24", "200x50"])
async def test_the_main_screens(node, mend, size):
    answer = "503 the ledger is locked" if size[0] == 80 else "503 Service Unavailable: the ledger is locked"
    async with dashboard(node, size) as operator:
        for name, keys, signs in [
            ("list", [], ["failing since", "hide finished"]),
            ("help", ["question_mark"], ["Keys ("]),
            ("runs", ["escape", "enter"], ["└ #1", "left 0ms late", f"1    0ms   {answer}"]),
            ("why", ["2"], ["Coming turns", "The payload"]),
            ("api", ["3"], ["meerkat.internal:7070"]),
        ]:
            await operator.press(*keys)
            await operator.sees(*signs)
            await operator.pilot.pause()
            screen = operator.screen()
            if name != "api":  # where its lines break depends on the ids in them
                matches_snapshot(f"{name}-{size[0]}", screen)
        await operator.press("y")
        assert operator.app.clipboard.startswith("curl -X POST http://meerkat.internal:7070/api/schedules/sch_")
        await operator.press("escape", "v", "x")
        await operator.sees("state:failed", "close the day", without=["✓ done"])


async def test_filters_orders_hiding_and_the_zone(node, mend):
    async with dashboard(node, filters=Filters(meta={"station": "~^4"})) as operator:
        await operator.sees("station 42", "filter: station=~^4", "02:13 CET", without=["station 7"])
        await operator.press("slash")
        await operator.type("(")
        await operator.press("enter")
        await operator.sees("not an RE2 expression")
        await operator.press("backspace", "9", "enter")
        await operator.sees("Nothing matches")
        await operator.press("escape", "z")
        await operator.sees("welcome mail", "01:13 UTC", "failing since 01:00")
        await operator.press("h", "s")
        await operator.sees("by name", "kept 30d", without=["welcome mail"])
        await operator.press("H", "backspace", "backspace", "7", "enter")
        await operator.sees("kept 7d")


async def test_keys_that_arrive_together_act_in_order(node, mend):
    before = len(node.client.audit())
    async with dashboard(node) as operator:
        await operator.sees("failing since")
        operator.burst("/", *"dry", "ctrl+u", *"route:billingx", "backspace", "enter")
        operator.burst("a", "p", *"db dry run", "enter")
        await operator.sees("‖ 4 paused", "filter: route:billing")
        await operator.press("r")
        await operator.sees("Run 3 schedules")
    assert [view.pause_note for view in node.client.schedules(Filters(route="billing"))] == ["db dry run"] * 3
    assert len(node.client.audit()) == before + 3


async def test_the_cursor_stays_on_its_schedule_in_a_long_list(node, service):
    service.answers(500, 200)
    entries = [json_body(node.payload(name=f"job {number:04}", cron="@yearly")) for number in range(2000)]
    ids = [item.id for item in node.client.apply(ApplyRequest(scope={"a": "b"}, schedules=entries)).create]
    async with dashboard(node) as operator:
        await operator.sees("▌ ○ job 0000")
        await operator.press("G")
        await operator.sees("▌ ○ job 1999")
        for page in range(1, 5):
            await operator.press("pageup")
            await operator.sees(f"▌ ○ job {1999 - 9 * page}")
            await operator.pilot.pause(0.3)
        await operator.press("r")
        await operator.sees("▌ ✗ job 1963", "job 0000")
        await operator.press("r")
        await operator.sees("▌ ○ job 1963", "job 1964")
        assert len(operator.app.overview.schedules.window.rows) < 50
        node.client.delete(ids[1963])
        await operator.sees("'job 1963' has been deleted", "▌ ○ job 1964")
        await operator.press("a")
        await operator.sees("more than 1,000 match")


async def test_delete_asks_and_a_refusal_is_the_daemons_sentence(node):
    names = ["[/bold] a", "b", "c"]
    for name in names:
        node.create(name=name, cron="@yearly", paused=True)
    async with dashboard(node) as operator:
        await operator.sees("▌ ‖ [/bold] a")
        await operator.press("r")
        await operator.sees("'[/bold] a' is paused; resume it")
        await operator.press("space", "space", "d")
        await operator.sees("Delete 2 schedules: '[/bold] a' and 'b'")
        await operator.press("enter")
        assert len(node.client.schedules()) == 3
        await operator.press("d", "y")
        await operator.sees("‖ 1 paused")
        await operator.pilot.click("ScheduleList", offset=(10, 1), times=2)
        await operator.sees("No run has ended yet")
        node.client.delete(node.client.find("c").id)
        await operator.sees("No schedules yet")


async def test_a_viewer_cannot_act_and_the_palette_can(node):
    job = node.create(cron="@yearly")
    async with dashboard(node, console_token=node.mint("viewer").token) as operator:
        await operator.sees("read-only")
        await operator.press("r", "d", "question_mark")
        await operator.sees("Run now (off)")
    assert node.client.runs(job) == []
    async with dashboard(node) as operator:
        await operator.sees("job")
        await operator.press("colon")
        await operator.type("run now")
        await operator.sees("Run now", without=["Pause"])
        await operator.press("enter")
        await operator.sees("done 13:00")
    assert until(lambda: node.client.runs(job))


async def test_trouble_is_a_banner_and_mends_by_itself(node):
    node.create(name="first", cron="@yearly")
    async with dashboard(node, console_token="wrong") as operator:
        await operator.sees("Nothing could be read", "unknown or revoked")
    async with dashboard(node) as operator:
        await operator.sees("first")
        node.stop()
        await operator.sees("is 0s old. Reconnecting", "first")
        node.clock.advance(90_000)
        await operator.sees("is 1m30s old")
        node.start().create(name="second", cron="@yearly")
        await operator.sees("second", without=["Reconnecting"])


@pytest.mark.parametrize("text", ['a=1 b=~^x\\d c="d e" route:r tenant:t state:failing,paused', '"a=b c"', "name"])
def test_a_filter_reads_back(text):
    assert spell_filter(parse_filter(text)) == text


async def test_the_header_counts_dates_that_failed_for_good(node, service):
    service.answers(500)
    node.rows(node.create(), 1)
    async with dashboard(node) as operator:
        await operator.sees("✗ 1 failing", "✓ 0 finished")


async def test_resuming_pauses_that_differ_asks_first(node):
    for note in ("upgrade", "corrupts data"):
        node.client.pause(node.create(name=note, cron="@yearly"), note=note)
    async with dashboard(node) as operator:
        await operator.sees("‖ 2 paused", "upgrade")
        await operator.press("a", "u")
        await operator.sees("These pauses differ")
        await operator.press("y")
        await operator.sees("‖ 0 paused")
