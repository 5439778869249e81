"""The daemon keeps time, and keeps going."""

import pytest

from meerkat_daemon.errors import CannotStart
from meerkat_daemon.store import tables
from meerkat_daemon.store.tables import columns_of, name_of
from meerkat_daemon.store.transaction import as_json
from meerkatctl.client import Conflict, Filters, NotFound, Report, Route, RunClosed
from meerkatctl.core.schedules.state import OpenRun, Turn
from meerkatctl.core.values.durations import DAY, HOUR, MINUTE, SECOND
from tests.support.waiting import until


def counts(node):
    return {state: count for state, count in node.client.status().counts.items() if count}


def test_a_turn_leaves_at_its_millisecond(node):
    job = node.create(at=node.moment(1500))
    node.leap(1499)
    assert counts(node) == {"waiting": 1}
    node.leap(1)
    assert (node.rows(job, 1)[0].late_ms, counts(node)) == (0, {"finished": 1})


def test_a_retry_and_a_deferral_form_one_chain_across_a_restart(node, service):
    service.answers(503, (424, {"Retry-After": 600}, b"not yet"), 200)
    job = node.create()
    node.rows(job, 1)
    assert "waiting for a retry" in node.client.why(job).reasons[0]
    node.leap(30 * SECOND)
    node.rows(job, 2)
    node.restart(after=10 * MINUTE)
    first, second, third = node.rows(job, 3)
    assert [(second.cause, second.of_run), (third.cause, third.of_run)] == [("retry", first.id), ("asked", second.id)]
    assert node.client.get(job).recent == ["failed", "failed", "done"]


def test_reports_keep_a_lease_and_silence_loses_it(start_node, db, service):
    node = start_node(db=db, lease=MINUTE)
    service.answers(202)
    job = node.create()
    run = service.call().run
    for progress in (10, 20):
        node.client.report(job, Report(run=run, progress=progress))
        node.live(50 * SECOND)
    assert (node.client.get(job).run_state, node.client.get(job).progress) == ("accepted", 20)
    node.live(10 * SECOND)
    assert [row.state for row in node.rows(job, 1)] == ["lost"]
    with pytest.raises(RunClosed) as caught:
        node.client.report(job, Report(run=run, state="done"))
    assert (caught.value.stop, len(service.calls)) == ("lost", 1)


def test_downtime_does_not_by_itself_lose_accepted_work(node, service):
    service.answers(202)
    job = node.create()
    until(lambda: node.client.get(job).run_state == "accepted")
    node.restart(after=HOUR)
    node.live(25 * SECOND)
    for _ in range(2):
        node.client.report(job, Report(run=service.call().run, state="done"))
    assert [row.state for row in node.rows(job, 1)] == ["done"]


def test_a_call_in_flight_outlives_any_lease(start_node, db, service):
    node = start_node(db=db, lease=SECOND)
    service.answers(service.hold())
    job = node.create()
    service.call()
    node.live(70 * SECOND)
    service.released.set()
    assert [(row.state, row.attempt) for row in node.rows(job, 1)] == [("done", 1)]


def test_a_stop_hands_a_call_back(node, service):
    service.answers(service.hold(), 200)
    job = node.create()
    first = service.call()
    node.restart()
    assert [(row.run_id, row.attempt) for row in node.rows(job, 1)] == [(first.run, 2)]


def test_a_pause_ends_by_itself(node):
    job = node.create(at=node.moment(SECOND))
    node.client.pause(job, note="upgrade", until=node.moment(HOUR))
    node.leap(HOUR - 1)
    assert "paused by root (upgrade)" in node.client.why(job).reasons[0]
    node.leap(1)
    assert node.rows(job, 1)[0].late_ms == HOUR - SECOND


def test_a_full_route_delays_no_other_and_cancel_frees_its_slot(node, service):
    service.answers(service.hold(), service.hold(), 200)
    node.client.put_route(Route(id="slow", upstream=service.url, max_concurrent=2))
    jobs = [node.create(routeId="slow", at=node.moment(number - 9000)) for number in range(4)]
    service.call(2)
    node.rows(node.create(), 1)
    assert (counts(node), node.client.status().overdue) == ({"running": 2, "waiting": 2, "finished": 1}, 2)
    assert "Route slow is full" in node.client.why(jobs[3]).reasons[1]
    node.client.cancel(jobs[0])
    assert [node.rows(job, 1)[0].state for job in (jobs[0], *jobs[2:])] == ["cancelled", "done", "done"]


def test_routes_share_a_full_node(start_node, db, service):
    node = start_node(db=db, max_concurrent=4)
    service.answers(service.hold())
    node.client.put_route(Route(id="other", upstream=service.url))
    for route, after in [("svc", 1)] * 6 + [("other", 2)] * 6:
        node.create(routeId=route, at=node.moment(after))
    node.leap(2)
    assert (
        sorted(each.route_id for each in node.client.schedules(Filters(state="running"))) == ["other"] * 2 + ["svc"] * 2
    )


def test_a_delete_in_flight_stays_deleted(node, service):
    service.answers(service.hold())
    job = node.create(every="PT1M")
    service.call()
    node.client.delete(job)
    service.released.set()
    node.rows(other := node.create(), 1)
    assert ([row.schedule_id for row in node.client.runs()], counts(node)) == ([other], {"finished": 1})


def test_the_sweep_keeps_repeating_schedules(node):
    once, ended = node.create(), node.create(every="PT1M", endAt=node.moment())
    node.rows(once, 1), node.rows(ended, 1)
    node.leap(29 * DAY)
    assert len(node.client.runs()) == 2
    node.client.set_retention_days(28)
    until(lambda: not node.client.runs())
    assert ([each.id for each in node.client.schedules()], counts(node)) == ([ended], {"finished": 1})


@pytest.mark.parametrize("while_stopped", [False, True])
def test_a_clock_that_jumps_ahead_and_back_parks_nothing(node, while_stopped):
    cadence, calendar = node.create(every="PT1H"), node.create(cron="* * * * *")
    node.rows(cadence, 1)
    node.clock.wall += 3650 * DAY
    node.leap(5 * SECOND)
    assert [row.state for row in node.rows(calendar, 2)] == ["dropped", "done"]
    node.rows(cadence, 2)
    if while_stopped:
        node.stop()
    node.clock.wall -= 3650 * DAY
    node.start() if while_stopped else node.leap(5 * SECOND)
    now = node.clock.now() // 1000
    until(lambda: node.client.get(cadence).next_at == now + 3600)
    assert node.client.get(calendar).next_at == now - now % 60 + 60


def test_a_small_step_back_repeats_no_turn(node):
    job = node.create(cron="@hourly")
    node.leap(HOUR)
    node.rows(job, 1)
    node.clock.wall -= 10 * MINUTE
    node.leap(5 * SECOND)
    node.leap(15 * MINUTE)
    assert (len(node.rows(job, 1)), node.client.get(job).state) == (1, "waiting")


@pytest.mark.parametrize("damage", ["spec = '{'", "spec = replace(spec, '@hourly', 'nonsense')"])
def test_a_bad_row_is_set_aside_and_can_be_replaced(node, damage):
    bad, good = node.create(cron="@hourly"), node.create(cron="@hourly")
    node.sql(f"UPDATE schedule SET {damage} WHERE id = ?", bad)
    node.leap(HOUR)
    node.rows(good, 1)
    assert [row.id for row in node.client.status().faulty] == [bad]
    assert ([each.id for each in node.client.schedules()], counts(node)) == ([good], {"waiting": 1})
    with pytest.raises(Conflict, match="set aside"):
        node.client.get(bad)
    node.client.replace(bad, node.payload())
    assert (node.rows(bad, 1)[0].state, node.client.status().faulty) == ("done", [])
    node.client.delete(bad)
    with pytest.raises(NotFound):
        node.client.get(bad)


def test_a_claim_whose_commit_went_unheard_is_resent(node, service):
    job = node.create(at=node.moment(DAY))
    owner = node.daemon.parts.membership.id
    run = as_json(OpenRun("r", Turn(1, 1, 1), "a", started_at=1, owner=owner))
    node.sql("INSERT INTO open_run SELECT key, 'r', 1, ?, NULL, NULL, ? FROM schedule", owner, run)
    node.sql("UPDATE standing SET open_runs = 1, due_at = NULL")
    node.leap(5 * SECOND)
    assert [(row.run_id, row.attempt) for row in node.rows(job, 1)] == [("r", 2)]


def test_the_models_are_the_migrated_schema(node):
    query = "SELECT name FROM pragma_table_info(?)"
    if node.settings.db:
        query = "SELECT column_name FROM information_schema.columns WHERE table_name = ? ORDER BY ordinal_position"
    for table in tables.ALL:
        assert [name for (name,) in node.sql(query, name_of(table))] == [name for name, _ in columns_of(table)]


def test_a_newer_database_and_a_wrong_vault_key_are_refused(node, start_node):
    node.stop()
    with pytest.raises(CannotStart, match="does not open the database's vault"):
        start_node(db=node.settings.db, vault_key="another key, long enough")
    with pytest.raises(CannotStart, match="no vault key"):
        start_node(db=node.settings.db, vault_key=None)
    node.sql("INSERT INTO migration VALUES (999)")
    with pytest.raises(CannotStart, match="newer than this program"):
        node.start()


def test_a_row_that_the_database_refuses_stops_no_other(node):
    bad, good = node.create(every="PT1H"), node.create(every="PT1H")
    node.rows(bad, 1), node.rows(good, 1)
    forgets_its_rows = """UPDATE standing SET data = replace(data, '"rows":1', '"rows":0')"""
    node.sql(f"{forgets_its_rows} WHERE schedule_key = (SELECT key FROM schedule WHERE id = ?)", bad)
    node.leap(HOUR)
    assert [row.id for row in until(lambda: node.client.status().faulty)] == [bad]
    assert (len(node.rows(good, 2)), counts(node)) == (2, {"waiting": 1})


def test_a_repair_and_a_bulk_pause_keep_a_pause(node):
    job = node.create(every="PT1H", paused=True)
    node.sql("UPDATE schedule SET spec = ''")
    assert node.client.replace(job, node.payload()).paused
    assert node.client.pause_matching(Filters(route="svc"), until=node.moment(HOUR))[0].paused_until is None


def test_a_date_used_up_early_is_kept_until_it_is_old(node):
    job = node.create(at=node.moment(100 * DAY))
    node.client.run(job)
    node.rows(job, 1)
    node.leap(129 * DAY)
    assert counts(node) == {"finished": 1}
    node.leap(2 * DAY)
    assert counts(node) == {}
