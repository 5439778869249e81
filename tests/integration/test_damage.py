"""One bad row, or one bad page, and what is said of it."""

import sqlite3
from contextlib import closing

import pytest

from meerkat_daemon.runtime.maintenance import backup
from meerkatctl.client import Conflict, Invalid, Route, ServerError
from meerkatctl.core.values.durations import HOUR, SECOND
from tests.support.metrics import scrape
from tests.support.node import ok
from tests.support.shell import Shell
from tests.support.waiting import until


def change_spec(node, job, old, new):
    node.sql("UPDATE schedule SET spec = replace(spec, ?, ?) WHERE id = ?", old, new, job)


def set_aside(node):
    return [row.id for row in node.client.status().faulty]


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
    "rule", ["lifecycle.claim", "schedules.state.Schedule.retained_from", "routing.door.sealed_secrets"]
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


def test_a_damaged_token_or_list_of_offers_stops_nothing_else(node):
    node.sql("UPDATE token SET data = '{' WHERE id = ?", node.mint(name="damaged").id)
    node.sql("UPDATE node SET offers = '{'")
    assert [token.name for token in node.client.tokens()] == ["tests"]
    assert node.rows(node.create(routeId=None, target={"runnable": "vacuum"}), 1)[0].status == 404


def zero_the_page_of(node, table):
    node.stop()
    with closing(sqlite3.connect(node.settings.sqlite_file)) as database:
        [(page, size)] = database.execute(
            "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?", [table]
        )
    with node.settings.sqlite_file.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))


def test_every_probe_is_red_while_a_damaged_page_fails_the_steps(start_node):
    node = start_node()
    job = node.create(at=node.moment(SECOND))
    zero_the_page_of(node, "history_by_end")
    node.start().leap(SECOND)
    until(lambda: node.root.get("/readyz").status_code == 503)
    for _ in range(3):  # the heartbeats get through, and must not hide it
        node.leap(5 * SECOND)
        [seen] = node.client.status().nodes
        said = [ok(node.root.get("/readyz"), 503)["error"], seen.trouble, node.client.why(job).warnings[0]]
        assert all("the database is damaged" in sentence for sentence in said)
        assert (seen.firing, scrape(node.root)["meerkat_database_up",]) == (False, 0)
    node.stop()


def test_a_damaged_database_is_not_backed_up(start_node, tmp_path):
    node = start_node()
    zero_the_page_of(node, "history")
    with pytest.raises(Invalid, match="is damaged"):
        backup(node.settings, tmp_path / "copy.db")
    assert not (tmp_path / "copy.db").exists()


def test_a_statement_that_the_database_refuses_is_a_fault_and_not_an_outage(node, service):
    node.sql("ALTER TABLE audit RENAME TO gone")
    with pytest.raises(ServerError, match=r"refused a statement.*audit"):
        node.client.put_route(Route(id="other", upstream=service.url))


def test_other_nodes_hear_of_a_node_whose_steps_fail_and_of_its_recovery(start_node, postgres):
    url = postgres.new_database()
    stalled, other = (start_node(db=url, node=name, firing="single") for name in ("stalled", "other"))
    stalled.sql("ALTER TABLE history RENAME TO gone")
    job = stalled.create()
    until(lambda: "history" in (other.client.status().nodes[1].trouble or ""))
    stalled.sql("ALTER TABLE gone RENAME TO history")
    stalled.leap(SECOND)
    assert stalled.rows(job, 1)[0].state == "done"
    until(lambda: other.client.status().nodes[1].firing)
