"""The dashboard, driven by keys against a real daemon."""

import pytest

from meerkatctl.client import Filters
from tests.support.scene import dashboard
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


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


@pytest.fixture
def three_paused(node):
    for name in ("[/bold] a", "b", "c"):
        node.create(name=name, cron="@yearly", paused=True)


async def test_a_refusal_is_the_daemons_sentence(node, three_paused):
    async with dashboard(node) as operator:
        await operator.sees("▌ ‖ [/bold] a")
        await operator.press("r")
        await operator.sees("'[/bold] a' is paused; resume it")


async def test_a_delete_asks_and_only_yes_carries_it_out(node, three_paused):
    async with dashboard(node) as operator:
        await operator.sees("▌ ‖ [/bold] a")
        await operator.press("space", "space", "d")
        await operator.sees("Delete 2 schedules: '[/bold] a' and 'b'")
        await operator.press("enter")
        assert len(node.client.schedules()) == 3
        await operator.press("d", "y")
        await operator.sees("‖ 1 paused")


async def test_a_double_click_opens_a_schedule_and_its_deletion_closes_it(node):
    node.create(name="c", cron="@yearly", paused=True)
    async with dashboard(node) as operator:
        await operator.sees("▌ ‖ c")
        await operator.pilot.click("ScheduleList", offset=(10, 1), times=2)
        await operator.sees("It has not run yet")
        node.client.delete(node.client.find("c").id)
        await operator.sees("No schedules yet")


async def test_a_viewer_cannot_act(node):
    job = node.create(cron="@yearly")
    async with dashboard(node, console_token=node.mint("viewer").token) as operator:
        await operator.sees("read-only")
        await operator.press("r", "d")
        await operator.sees("perimeter is viewer", "needs operator")
        await operator.press("H")
        await operator.sees("perimeter is viewer", "needs root")
        await operator.press("question_mark")
        await operator.sees("Run now (off)")
    assert node.client.runs(job) == []


async def test_the_palette_runs_a_schedule(node):
    job = node.create(cron="@yearly")
    async with dashboard(node) as operator:
        await operator.sees("job")
        await operator.press("colon")
        await operator.type("run now")
        await operator.sees("> run now", without=["routes"])
        await operator.press("enter")
        await operator.sees("done 13:00")
    assert until(lambda: node.client.runs(job))


async def test_resuming_pauses_that_differ_asks_first(node):
    for note in ("upgrade", "corrupts data"):
        node.client.pause(node.create(name=note, cron="@yearly"), note=note)
    async with dashboard(node) as operator:
        await operator.sees("‖ 2 paused", "upgrade")
        await operator.press("a", "u")
        await operator.sees("These pauses differ")
        await operator.press("y")
        await operator.sees("‖ 0 paused")
