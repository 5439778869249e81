"""One bad row, or one bad page, and what is said of it."""

import pytest

from meerkat_daemon.db.dialects.base import PART
from meerkatctl.client import Conflict, Filters, NotFound, Route, ServerError
from meerkatctl.core.values.durations import HOUR, SECOND
from tests.support.counts import counts
from tests.support.node import ok
from tests.support.shell import Shell
from tests.support.waiting import until


def change_spec(node, job, old, new):
    node.sql("UPDATE schedule SET spec = replace(spec, ?, ?) WHERE id = ?", old, new, job)


def set_aside(node):
    return [row.id for row in node.client.status().faulty]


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


def test_an_upsert_makes_no_twin_of_a_bad_row(node):
    node.client.upsert({"cart": "1"}, node.payload(cron="@hourly"))
    node.sql("UPDATE schedule SET spec = '{'")
    with pytest.raises(Conflict, match="cannot be read"):
        node.client.upsert({"cart": "1"}, node.payload(cron="@hourly"))


def test_a_row_that_the_database_refuses_stops_no_other(node):
    bad, good = node.create(every="PT1H"), node.create(every="PT1H")
    node.rows(bad, 1), node.rows(good, 1)
    forgets_its_rows = """UPDATE status SET data = replace(data, '"rows":1', '"rows":0')"""
    node.sql(f"{forgets_its_rows} WHERE schedule_key = (SELECT key FROM schedule WHERE id = ?)", bad)
    node.leap(HOUR)
    assert [row.id for row in until(lambda: node.client.status().faulty)] == [bad]
    assert (len(node.rows(good, 2)), counts(node)) == (2, {"waiting": 1})


def test_a_row_that_is_refused_in_a_step_of_several_parts_stops_no_other(node):
    node.change_route(max_concurrent=PART + 1)
    bad, *_ = node.load(PART + 1, at=node.moment(HOUR), catchUp=1)
    node.sql("INSERT INTO history SELECT key, 1, NULL, 'done', created_at, '{}' FROM schedule WHERE id = ?", bad)
    node.leap(2 * HOUR)
    assert [row.id for row in until(lambda: node.client.status().faulty)] == [bad]
    until(lambda: counts(node) == {"finished": PART})
    assert node.sql("SELECT count(*) FROM turn") == [(PART,)]


def test_a_repair_keeps_a_pause(node):
    job = node.create(every="PT1H", paused=True)
    node.sql("UPDATE schedule SET spec = ''")
    assert node.client.replace(job, node.payload()).paused


def test_a_bulk_pause_puts_no_end_to_an_earlier_pause(node):
    node.create(every="PT1H", paused=True)
    assert node.client.pause_matching(Filters(route="svc"), until=node.moment(HOUR))[0].paused_until is None


def test_a_stored_date_that_is_nonsense_stops_no_other(node):
    bad, good = (node.create(at=node.moment(SECOND)) for _ in range(2))
    change_spec(node, bad, node.moment(SECOND), "nonsense")
    node.restart(after=SECOND)
    assert (node.rows(good, 1)[0].state, set_aside(node)) == ("done", [bad])


@pytest.mark.parametrize("text", ["a-name", "a-body"])
def test_a_spec_that_is_not_utf_8_stops_no_other(start_node, service, text):
    node = start_node()
    bad, good = (node.create(at=node.moment(SECOND), name="a-name", body=["a-body"]) for _ in range(2))
    node.sql("UPDATE schedule SET spec = replace(spec, ?, CAST(x'ff' AS TEXT)) WHERE id = ?", text, bad)
    node.leap(SECOND)
    assert (node.rows(good, 1)[0].state, set_aside(node), len(service.calls)) == ("done", [bad], 1)


@pytest.mark.parametrize(
    "rule", ["lifecycle.claim", "schedules.state.Schedule.retained_from", "routing.door.carried_by"]
)
def test_a_schedule_on_which_a_rule_raises_can_be_read_and_is_tried_again_on_request(node, monkeypatch, rule):
    job = node.create(at=node.moment(SECOND))
    with monkeypatch.context() as patch:
        patch.setattr(
            f"meerkatctl.core.{rule}", property(lambda _: 1 / 0) if rule.endswith("from") else lambda *_: 1 / 0
        )
        node.leap(SECOND)
        assert until(lambda: set_aside(node)) == [job]
    assert "ZeroDivisionError" in node.client.find("job").fault
    assert "meerkatctl schedule recheck" in node.client.why(job).warnings[0]
    assert "restored 1 schedule" in Shell(node, monkeypatch)("schedule recheck").err
    node.leap(5 * SECOND)
    assert (node.rows(job, 1)[0].state, set_aside(node), node.client.status().counts["finished"]) == ("done", [], 1)


def test_a_row_that_was_mended_is_tried_again_at_the_next_start(node):
    job = node.create(cron="@hourly")
    change_spec(node, job, "@hourly", "nonsense")
    node.leap(HOUR)
    assert (set_aside(node), node.client.recheck().unreadable) == ([job], 1)
    change_spec(node, job, "nonsense", "@hourly")
    node.restart()
    assert (node.rows(job, 1)[0].state, set_aside(node)) == ("done", [])


def test_conditions_hold_for_a_schedule_that_cannot_be_read(node):
    def put(condition, status):
        return ok(node.api.put(url, json=node.payload(cron="@daily"), headers=condition), status)

    job = node.create(cron="@hourly")
    tag = node.api.get(url := f"/api/schedules/{job}").headers["ETag"]
    node.sql("UPDATE schedule SET spec = '{' WHERE id = ?", job)
    assert "is there already" in put({"If-None-Match": "*"}, 412)["error"]
    assert "can no longer be read" in put({"If-Match": tag}, 412)["error"]
    assert put({"If-Match": "*"}, 200)["cron"] == "@daily"


def test_a_recheck_stays_within_the_tokens_reach(node):
    job = node.create(cron="@hourly")
    change_spec(node, job, "@hourly", "nonsense")
    node.leap(HOUR)
    change_spec(node, job, "nonsense", "@hourly")
    bounded = node.http(node.mint(routes=["other"]).token)
    assert (ok(bounded.post("/api/schedules/recheck")), set_aside(node)) == ({"restored": 0, "unreadable": 0}, [job])


def test_reading_a_value_that_this_node_does_not_know_sets_nothing_aside(node):
    job = node.create(cron="@hourly", overlap="allow")
    change_spec(node, job, "allow", "queue")
    with pytest.raises(Conflict, match="queue"):
        node.client.get(job)
    assert (node.client.schedules(), set_aside(node)) == ([], [])


def test_a_damaged_token_hides_no_other(node):
    node.sql("UPDATE access_token SET data = '{' WHERE id = ?", node.mint(name="damaged").id)
    assert [token.name for token in node.client.tokens()] == ["tests"]


def test_a_damaged_list_of_offers_stops_no_run(node):
    node.sql("UPDATE live_node SET offers = '{'")
    assert node.rows(node.create(routeId=None, target={"runnable": "vacuum"}), 1)[0].status == 404


def test_a_statement_that_the_database_refuses_is_a_fault_and_not_an_outage(node, service):
    node.sql("ALTER TABLE audit RENAME TO gone")
    with pytest.raises(ServerError, match=r"refused a statement.*audit"):
        node.client.put_route(Route(id="other", upstream=service.url))
