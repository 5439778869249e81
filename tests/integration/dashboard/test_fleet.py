"""The dashboard over many schedules: the summary, an incident from start to end, and the views behind the colon."""

import pytest

from meerkat_daemon.runtime.maintenance import backup
from meerkat_daemon.turns.queries import backlog as backlog_queries
from meerkatctl.client import Alert, ApplyRequest, Filters, ReplayRequest, Route, Tenant, json_body
from meerkatctl.core.values.durations import HOUR, MINUTE
from tests.support.scene import dashboard
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


@pytest.fixture
def outage(node, service):
    """Thirty turns on billing have failed for good, and two on mail. Calling the result mends billing."""
    down = {"billing", "mail"}

    def answer(handler):
        route = handler.path.split("/")[1]
        return (503, {}, f"{route} is down".encode()) if route in down else 200

    service.answers(answer)
    for route, count in ("billing", 30), ("mail", 2), ("stations", 70):
        node.client.put_route(Route(id=route, upstream=f"{service.url}/{route}"))
        rule = {"routeId": route, "cron": "0 13 * * *", "retry": {"attempts": 1}}
        names = (f"{route}-expire-sessions-of-the-customer-number-{number:03}" for number in range(count))
        entries = [json_body({"name": name} | rule) for name in names]
        node.client.apply(ApplyRequest(scope={"of": route}, schedules=entries))
    node.leap(HOUR)
    until(lambda: node.client.status().undone == 32)
    return lambda: down.remove("billing")


async def go(operator, view):
    await operator.press("colon")
    await operator.type(view)
    await operator.press("enter")


async def test_the_whole_incident_takes_under_ten_keys(node, outage):
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees(
            "✗ billing  30 failing since 14:00  not held  503 billing is down",
            "✗ mail      2 failing since 14:00  not held  503 mail is down",
            "o: hold billing",
            "! 32 undone",
        )
        await operator.press("f", "o")
        await operator.sees("Hold route billing")
        await operator.press("enter")
        await operator.sees("held by root", "O: release billing")
        assert list(node.client.status().holds) == ["billing"]
        outage()
        await operator.press("O")
        await operator.sees("Release it?")
        await operator.press("y")
        await operator.sees("o: hold billing")
        await operator.press("exclamation_mark")
        await operator.sees("Replay 30 undone turns that match route:billing?")
        await operator.press("y")
        await operator.sees("Replays", "30 done", "! 2 undone")
    assert operator.presses <= 10
    assert {view.last_state for view in node.client.schedules(Filters(route="billing"))} == {"done"}


async def test_a_filter_that_matches_nothing_says_so_below_the_summary(node, outage):
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("30 failing since")
        await operator.press("slash", "z", "z", "enter")
        above, _, below = (await operator.sees("Nothing matches")).partition("NAME")
        assert "✗ mail      2 failing" in above and "Nothing matches" in below


async def test_marked_rows_have_their_undone_turns_replayed(node, outage):
    outage()
    async with dashboard(node) as operator:
        await operator.sees("30 failing since")
        await operator.press("enter")
        await operator.sees("1 of 30")
        await operator.press("space", "space", "R")
        await operator.sees("Replay 2 undone turns of 2 schedules")
        await operator.press("y")
        await operator.sees("2 done", "! 30 undone")


async def test_names_keep_both_ends_and_the_position_counts_the_whole_list(node, outage):
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("30 alike")
        await operator.press("s")
        await operator.sees("1 of 102", "billing-expire", "number-0")
        await operator.press("j", "j")
        await operator.sees(" 3 of 102")
        await operator.press("G")
        await operator.sees("102 of 102", "! 32 undone", "30 failing since")


async def test_a_crowded_header_leaves_out_its_zeros(node, outage):
    node.client.put_alert(Alert(name="on-call", on=["undone"], route_id="stations"))
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("! 2 incidents  ! 32 undone  ✗ 32 failing  ○ 70 waiting")


async def test_enter_on_a_route_lists_its_schedules(node, outage):
    async with dashboard(node) as operator:
        await operator.sees("30 failing since")
        await operator.press("colon", "r", "o", "tab")
        await operator.sees("> routes")
        await operator.press("enter")
        await operator.sees("30 of 30", "0 of 70")
        await operator.press("j", "enter")
        await operator.sees("filter: route:mail", "1 of 2")


async def test_an_incident_is_in_the_header_and_has_a_view(node, service, outage):
    node.client.put_alert(Alert(name="on-call", on=["undone"], route_id="stations"))
    async with dashboard(node, (120, 30)) as operator:
        await operator.sees("30 failing since")
        node.live(2 * MINUTE)
        await operator.sees("! 2 incidents")
        await go(operator, "incidents")
        await operator.sees("! firing", "on-call")


@pytest.mark.parametrize(
    ("view", "sign"),
    [
        ("nodes", "VERSION"),
        ("sessions", "No process is attached"),
        ("audit", "schedule.create"),
        ("replays", "No batch of replays"),
    ],
)
async def test_a_view_opens_by_name_and_escape_leads_back(node, view, sign):
    node.create(name="first", cron="@yearly")
    async with dashboard(node) as operator:
        await operator.sees("1 of 1")
        await go(operator, view)
        await operator.sees(sign, without=["1 of 1"])
        await operator.press("escape")
        await operator.sees("1 of 1")


async def test_a_spike_of_the_forecast_leads_to_its_schedules(node):
    for name, cron in ("a-early", "10 * * * *"), ("b-spike", "30 * * * *"), ("c-spike", "30 * * * *"):
        node.create(name=name, cron=cron)
    async with dashboard(node) as operator:
        await operator.sees("1 of 3")
        await go(operator, "forecast")
        await operator.sees("next hour", "█", "13:30    2")
        await operator.press("enter")
        await operator.sees("Due at 13:30", "b-spike", "c-spike", without=["a-early"])
        await operator.press("escape", "w")
        await operator.sees("next day", "Tue 00:30  2")


@pytest.mark.parametrize("by_way_of_the_trash", [False, True])
async def test_a_delete_can_be_undone(node, by_way_of_the_trash):
    job = node.create(name="first", cron="@yearly")
    async with dashboard(node) as operator:
        await operator.sees("1 of 1")
        await operator.press("d", "y")
        await operator.sees("deleted 'first'; b undoes it", "No schedules yet")
        if by_way_of_the_trash:
            await go(operator, "trash")
            await operator.sees("DELETED", "first  ")
        await operator.press("b")
        await operator.sees("restored 'first'")
    assert node.client.get(job).name == "first"


async def test_a_schedules_versions_are_diffs(node):
    job = node.create(name="first", cron="@yearly")
    node.client.replace(job, node.payload(name="first", cron="@daily"))
    async with dashboard(node) as operator:
        await operator.sees("1 of 1")
        await operator.press("enter")
        await operator.sees("It has not run yet")
        await operator.press("4")
        await operator.sees("Version 2", "@yearly", "@daily", "Version 1")


async def test_a_schedules_api_lines_and_versions_hide_its_credentials(node):
    def written(key):
        return {"cron": "@yearly", "path": f"/a?token={key}", "headers": {"X-Api-Key": key}}

    node.client.replace(node.create(**written("hunter1")), node.payload(**written("hunter2")))
    async with dashboard(node, (200, 60)) as operator:
        await operator.sees("1 of 1")
        await operator.press("enter")
        for tab in "34":
            await operator.press(tab)
            assert "hunter" not in await operator.sees("Version 2" if tab == "4" else "Run it now", "[hidden]")


async def test_a_restore_and_its_unknown_turns_are_summed_up(node, tmp_path):
    node.create(at=node.moment(MINUTE), catchUp=10)
    backup(node.settings, tmp_path / "copy.db")
    node.stop()
    (tmp_path / "copy.db").replace(node.settings.sqlite_file)
    node.restart(after=HOUR)
    until(lambda: node.client.status().unknown)
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("! 1 unknown", "Restored from a backup", "meerkatctl replay --unknown")


async def test_overdue_is_a_state_to_filter_by(node):
    node.client.hold_route("svc")
    node.create(name="behind")
    node.create(name="ahead", at=node.moment(HOUR))
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("ahead")
        await operator.press("slash")
        await operator.type("state:overdue")
        await operator.press("enter")
        await operator.sees("behind", "1 of 1")


async def test_a_batch_says_what_it_waits_for(node):
    job = node.create(cron="@daily", paused=True)
    node.client.create_batch(ReplayRequest(which="calendar", since=node.moment(-48 * HOUR)), schedule_id=job)
    async with dashboard(node, (80, 24)) as operator:
        await go(operator, "replays")
        await operator.sees("'job' is paused by tests, until it is resumed")


async def test_a_replay_says_how_many_missed_turns_it_skips(node):
    job = node.create(cron="0 * * * *")
    node.leap(4 * HOUR)
    node.rows(job, 2)
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("! 3 undone")
        await operator.press("exclamation_mark")
        await operator.sees("Replay 1 undone turn", "skips 2")


async def test_the_largest_trouble_is_first_and_a_folded_row_acts_on_nothing(node, service, outage):
    node.client.put_route(Route(id="archive", upstream=f"{service.url}/mail"))
    node.load(5, routeId="archive", retry={"attempts": 1})
    until(lambda: node.client.status().undone == 37)
    async with dashboard(node, (80, 24)) as operator:
        screen = await operator.sees("▌ ✗ 30 alike", "✗ 5 alike", "✗ mail-expire", "1 of 74")
        assert screen.index("30 alike") < screen.index("5 alike") < screen.index("✗ mail-expire")
        await operator.press("d")
        await operator.sees("this row stands for 30", without=["Delete"])
        outage()
        node.client.run(operator.app.overview.schedules.current.id)
        await operator.sees("▌ ✗ 29 alike")
        await operator.press("enter")
        await operator.sees("filter: route:billing state:failing", "1 of 29")


async def test_one_organisations_trouble_is_no_reason_to_hold_its_route(node, service):
    service.answers((500, {}, b"suspended"))
    for tenant in ("acme", "globex"):
        node.client.put_tenant(Tenant(id=tenant))
    node.load(3, tenantId="acme")
    others = node.load(2, tenantId="globex", cron="@yearly")
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("3 failing since", "only tenant:acme", "!: replay", without=["o: hold"])
        node.client.run(others[0])
        await operator.sees("4 failing since", "o: hold svc", without=["tenant:acme"])


async def test_keys_acknowledge_mute_and_dismiss(node, outage):
    node.client.put_alert(Alert(name="on-call", on=["undone"], route_id="stations"))
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("! 2 incidents", "o: hold billing", "A: acknowledge")
        await operator.press("A")
        await operator.sees("on-call: undone on billing")
        await operator.press("y")
        await operator.sees("acknowledged 1 incident")
        await operator.press("m")
        await operator.sees("Mute every alert on billing")
        await operator.press("enter")
        await operator.sees("alerts muted")
        status = node.client.status()
        assert {it.route: it.acknowledged_by for it in status.incidents} == {"billing": "root", "mail": None}
        assert [(it.route, it.until - node.clock.now() // 1000) for it in status.mutes] == [("billing", 3600)]
        await operator.press("M")
        await operator.sees("End 1 mute?")
        await operator.press("y")
        await operator.sees("ended 1 mute", without=["alerts muted"])
        for key, answer in ("exclamation_mark", "n"), ("D", "y"):
            await operator.press(key)
            await operator.sees("32 undone turns", "30 on billing", "2 on mail")
            await operator.press(answer)
        await operator.sees("dismissed 32 turns", without=["32 undone"])


async def test_dismiss_asks_again_if_a_turn_that_was_due_is_undone_meanwhile(node, outage):
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("! 32 undone")
        await operator.press("D")
        await operator.sees("Dismiss 32 undone turns")
        node.rows(node.create(routeId="billing", at=node.moment(-HOUR), retry={"attempts": 1}), 1)
        await operator.press("y")
        await operator.sees("Dismiss 33 undone turns")
        await operator.press("n")
        await operator.sees("! 33 undone", without=["Dismiss 33"])


async def test_the_report_leads_to_an_hours_turns_and_dismisses_only_those(node, outage):
    node.leap(2 * HOUR)
    node.create(routeId="billing", retry={"attempts": 1})
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("! 33 undone")
        await go(operator, "report")
        await operator.sees("hour by hour", "··✗·✗\n", "··✓··\n", "billing, 16:00 to 17:00: 1 undone")
        await operator.press("left", "left", "enter")
        await operator.sees("Turns due 14:00 to 15:00  route:billing", "In all: 30 undone")
        await operator.press("D")
        await operator.sees("Dismiss 30 undone turns")
        await operator.press("y")
        await operator.sees("In all: 30 dismissed", "! 3 undone")
        await operator.press("escape", "w")
        await operator.sees("last week, 3 hours to a sign", "mail, 14:00 to 17:00: 2 undone", "··x\n")


async def test_a_backlog_has_its_age_and_its_trend(node):
    node.client.hold_route("svc")
    jobs = node.load(7)
    node.leap(HOUR)
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("! 7 long held", "7 owed since 13:00  held by root", "no alert set up")
        await go(operator, "routes")
        node.leap(MINUTE)
        node.client.delete(jobs[0])
        await operator.sees("6     1h1m    shrinking  held", without=["…"])


async def test_a_backlog_that_is_only_a_lower_bound_has_a_plus_and_no_trend(node, monkeypatch):
    monkeypatch.setattr(backlog_queries, "_MOST_READ", 1)
    node.client.hold_route("svc")
    node.load(2, cron="@hourly")
    node.leap(3 * HOUR)
    async with dashboard(node, (80, 24)) as operator:
        await operator.sees("4+ owed since")
        await go(operator, "routes")
        node.leap(MINUTE)
        await operator.sees("4+    2h1m", without=["steady"])


async def test_a_narrow_audit_trail_keeps_the_actor(node):
    node.create(name="a name that takes up more room than a narrow screen has to give to it", cron="@yearly")
    async with dashboard(node, (80, 24)) as operator:
        await go(operator, "audit")
        await operator.sees("ACTOR", "tests  schedule.create", "a name")
