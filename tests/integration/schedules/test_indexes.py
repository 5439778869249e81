import re
from itertools import permutations

import pytest

from meerkat_daemon.alerts.queries import members, watched
from meerkat_daemon.db.pages import Paging
from meerkat_daemon.db.tables import TRASHED, Schedules
from meerkat_daemon.schedules.queries import indexes
from meerkat_daemon.schedules.queries.selection import Selection
from meerkat_daemon.turns.queries import history, record, report
from meerkatctl.client import ApplyRequest, Filters, Route, json_body
from meerkatctl.core.access.reach import EVERYTHING
from meerkatctl.core.alerting.incidents import Subject
from meerkatctl.core.schedules.filters import Filter
from meerkatctl.core.values.durations import SECOND
from tests.support.waiting import until


def test_the_filter_with_the_fewest_matches_leads(node):
    entries = [node.payload(name=str(n), cron="@yearly", metadata={"half": str(n % 2)}) for n in range(300)]
    node.client.apply(ApplyRequest(scope={"all": "yes"}, schedules=[*map(json_body, entries)]))
    everything, half = indexes.by_metadata("all", "yes"), indexes.by_metadata("half", "1")
    for given in permutations([everything, half, indexes.by_column(Schedules.destination, ["svc"])]):
        assert (
            node.wait_for(node.daemon.store.read(lambda tx, given=given: indexes.narrowest_first(tx, given)))[0] is half
        )


def test_runs_are_the_same_whether_schedules_or_history_lead(node, monkeypatch):
    for number in range(6):
        node.rows(node.create(metadata={"odd": str(number % 2), "all": "yes"}), 1)
        node.leap(1000)
    wanted = Filters(route="svc", meta={"all": "yes", "odd": "1"})
    from_schedules = node.client.runs(filters=wanted)
    monkeypatch.setattr("meerkat_daemon.turns.queries.history._FEW", 1)
    assert node.client.runs(filters=wanted) == from_schedules == node.client.runs()[::2]


def test_postgres_reads_only_a_small_route_s_part_of_a_history_not_yet_analysed(start_node, postgres, service):
    def runs_and_rows_read(tx):
        tables_and_indexes = "pg_class WHERE relname ~ '^(history|schedule)'"
        counter = f"SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM {tables_and_indexes}"
        [(before,)] = tx.sql(counter)
        page = history.page(tx, Selection(Filter(route="small"), EVERYTHING), None, Paging(limit=50))
        return len(page.items), tx.sql(counter)[0][0] - before

    node = start_node(db=postgres.new_database())
    node.sql("ALTER TABLE history SET (autovacuum_enabled = false)")
    node.client.put_route(Route(id="small", upstream=service.url))
    entries = [node.payload(name=str(n), cron="@yearly") for n in range(1000)]
    for entry in entries[:20]:
        entry["routeId"] = "small"
    node.client.apply(ApplyRequest(scope={"all": "yes"}, schedules=[*map(json_body, entries)]))
    node.sql("INSERT INTO history SELECT key, 1, NULL, 'done', created_at, '{}' FROM schedule")
    node.sql("ANALYZE schedule")
    runs, rows_read = node.wait_for(node.daemon.store.read(runs_and_rows_read))
    assert runs == 20 and rows_read < 500


def steps_with_the_keys(page, route):
    def explained(tx):
        asked, rows = [], tx.rows
        tx.rows = lambda query: asked.append(query) or rows(query)
        page(tx, Selection(Filter(route=route), EVERYTHING), None, Paging(limit=50))
        statement, parameters = tx.database.get_sql_context().sql(asked[-1]).query()
        plan = "\n".join(line for (line,) in tx.sql(f"EXPLAIN ANALYZE {statement}", *parameters))
        return [step for step in plan.split("->") if re.search(r"= ANY \('\{\d", step)]

    return explained


def test_postgres_goes_through_a_route_s_keys_once_and_not_for_each_row(start_node, postgres):
    node = start_node(db=postgres.new_database())
    entries = [node.payload(name=str(n), cron="@yearly") for n in range(1000)]
    node.client.apply(ApplyRequest(scope={"all": "yes"}, schedules=[*map(json_body, entries)]))
    node.sql("INSERT INTO history SELECT key, 1, NULL, 'done', created_at, '{}' FROM schedule")
    steps = node.wait_for(node.daemon.store.read(steps_with_the_keys(history.page, "svc")))
    assert steps and all("loops=1)" in step for step in steps)


def test_postgres_goes_through_a_reports_window_once_and_not_for_each_schedule_in_the_trash(start_node, postgres):
    def turns_and_scans(tx):
        counter = "SELECT pg_stat_get_xact_numscans('turn_pkey'::regclass)"
        [(before,)] = tx.sql(counter)
        found = list(report.recorded(tx, Selection(Filter(), EVERYTHING, TRASHED), "schedule", 0, 10**6))
        return sum(each.turns for each in found), tx.sql(counter)[0][0] - before

    node = start_node(db=postgres.new_database())
    entries = [json_body(node.payload(name=str(n), cron="@yearly")) for n in range(50)]
    for kept in (entries, entries[:1]):
        node.client.apply(ApplyRequest(scope={"all": "yes"}, schedules=kept, prune=True))
    turns = "SELECT i, i / 10, i, 'done', 1, i, 1, 0, 0, 1, NULL, NULL, 0, 0 FROM generate_series(1, 50000) AS i"
    node.sql(f"INSERT INTO turn {turns}")
    node.sql("ANALYZE turn")
    turns, scans = node.wait_for(node.daemon.store.read(turns_and_scans))
    assert turns == 490 and scans < 10


def test_postgres_keeps_no_plan_of_a_read_that_was_made_while_its_table_was_empty(start_node, postgres):
    def plans_by_kind(tx):
        for key in range(20):
            members.recent(tx, Subject("oncall", "undone", "svc"), "inc_1", [key], 0)
        return tx.sql("SELECT generic_plans, custom_plans > 0 FROM pg_prepared_statements WHERE statement ~ 'member'")

    node = start_node(db=postgres.new_database())
    assert set(node.wait_for(node.daemon.store.read(plans_by_kind))) == {(0, True)}


@pytest.fixture
def in_an_outage(start_node, postgres, service):
    """A node with 300 undone turns, whose Postgres was last analysed while all was well."""
    node = start_node(db=postgres.new_database())
    node.client.put_route(Route(id="broken", upstream=service.url, paths=["/nothing"]))
    node.load(300, routeId="broken", at=node.moment(SECOND), retry={"attempts": 1})
    turns = "SELECT i, i, i, 'done', 1, i, 1, 0, 0, 1, NULL, NULL, 0, 0 FROM generate_series(1, 5000) AS i"
    node.sql(f"INSERT INTO turn {turns}")
    node.sql("ALTER TABLE turn SET (autovacuum_enabled = false)")
    node.sql("ANALYZE")
    node.leap(SECOND)
    until(lambda: node.client.status().undone == 300)
    return node


def test_postgres_does_not_go_through_an_outages_turns_for_each_schedule(in_an_outage):
    def found_and_scans(tx):
        counter = "SELECT pg_stat_get_xact_numscans('turn_by_outcome'::regclass)"
        [(before,)], everything = tx.sql(counter), Selection(Filter(), EVERYTHING)
        keys = [key for _, key, _ in watched.causes(tx, everything, watched.undone(1), ["broken"])]
        found = keys, record.still_undone(tx, keys), watched.with_undone_turns(tx, keys, 0)
        return [len(each) for each in found], tx.sql(counter)[0][0] - before

    assert in_an_outage.wait_for(in_an_outage.daemon.store.read(found_and_scans)) == ([300] * 3, 0)


def test_postgres_does_not_go_through_an_outages_turns_to_dismiss_some(in_an_outage):
    def scans(tx):
        counter = "SELECT pg_stat_get_xact_numscans('turn_by_outcome'::regclass)"
        turns = tx.sql("SELECT schedule_key, due_at FROM turn WHERE outcome = 'undone' LIMIT 200")
        [(before,)] = tx.sql(counter)
        record.settle(tx, turns, "dismissed")
        return tx.sql(counter)[0][0] - before

    assert in_an_outage.wait_for(in_an_outage.daemon.store.write(scans)) == 0
    assert in_an_outage.client.status().undone == 100


def test_postgres_looks_up_each_schedules_turns_of_an_outage_and_does_not_compare_all_with_all(in_an_outage):
    def lookups(tx):
        counter = "SELECT pg_stat_get_xact_numscans('turn_by_schedule'::regclass)"
        [(before,)] = tx.sql(counter)
        record._cover(tx, [(key, 0, 1) for (key,) in tx.sql("SELECT key FROM schedule")])
        return tx.sql(counter)[0][0] - before

    assert in_an_outage.wait_for(in_an_outage.daemon.store.write(lookups)) >= 300


def test_postgres_goes_through_a_route_s_keys_once_and_not_for_each_turn_of_an_outage(in_an_outage):
    steps = in_an_outage.wait_for(in_an_outage.daemon.store.read(steps_with_the_keys(history.page_of_undone, "broken")))
    assert steps and all("loops=1)" in step for step in steps)
