"""What is said of a node whose steps fail."""

from meerkatctl.core.values.durations import SECOND
from tests.support.damage import zero_the_page_of
from tests.support.metrics import scrape
from tests.support.node import ok
from tests.support.waiting import until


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
