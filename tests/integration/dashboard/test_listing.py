"""The list of schedules: its filters, its order and its cursor."""

import pytest

from meerkatctl.client import ApplyRequest, Filters, json_body
from tests.support.scene import dashboard

pytestmark = pytest.mark.anyio


async def test_a_filter_can_be_edited_and_cleared(node, mend):
    async with dashboard(node, filters=Filters(meta={"station": "~^4"})) as operator:
        await operator.sees("station 42", "filter: station=~^4", "02:13 CET", without=["station 7"])
        await operator.press("slash")
        await operator.type("(")
        await operator.press("enter")
        await operator.sees("not an RE2 expression")
        await operator.press("backspace", "9", "enter")
        await operator.sees("Nothing matches")
        await operator.press("escape")
        await operator.sees("welcome mail")


async def test_times_can_be_shown_in_utc(node, mend):
    async with dashboard(node) as operator:
        await operator.sees("02:13 CET")
        await operator.press("z")
        await operator.sees("welcome mail", "01:13 UTC", "failing since 01:00")


async def test_finished_schedules_can_be_hidden_and_the_rest_ordered_by_name(node, mend):
    async with dashboard(node) as operator:
        await operator.sees("welcome mail")
        await operator.press("h", "s")
        await operator.sees("by name", "kept 30d", without=["welcome mail"])


async def test_the_retention_can_be_changed(node, mend):
    async with dashboard(node) as operator:
        await operator.sees("welcome mail")
        await operator.press("h")
        await operator.sees("kept 30d")
        await operator.press("H", "backspace", "backspace", "7", "enter")
        await operator.sees("kept 7d")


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


@pytest.mark.parametrize("size", [(80, 16), (200, 50)])
async def test_a_key_leaves_no_stale_line(node, mend, size):
    async with dashboard(node, size) as operator:
        await operator.sees("close the day", "2 failing since", "q Quit")
        for key in ["down", "space", "space", "up", "space", *["down"] * 5, "escape", *["up"] * 8]:
            operator.screen()  # lines that have been drawn are kept
            await operator.press(key)
            drawn = operator.screen()
            operator.app.screen.schedules.refresh()
            await operator.pilot.pause()
            assert operator.screen() == drawn, key
