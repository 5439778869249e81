"""What keeps a write on disk, and a claim with its node."""

from meerkat_daemon.db import nodes
from meerkat_daemon.runtime import databases
from tests.support.clock import START


def ask_each_writer(node, statement):
    store = node.daemon.store
    writers = store.write, store.step, store.beat
    return {node.wait_for(write(lambda tx: tx.sql(statement)[0][0])) for write in writers}


def test_sqlite_syncs_every_commit(start_node):
    full = 2
    assert ask_each_writer(start_node(), "PRAGMA synchronous") == {full}


def test_postgres_syncs_every_commit_whatever_the_database_says(start_node, postgres):
    url = postgres.new_database()
    postgres.execute(f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    assert ask_each_writer(start_node(db=url), "SHOW synchronous_commit") == {"on"}


def test_postgres_leaves_the_kernel_little_to_write_before_a_commit(start_node, postgres):
    assert ask_each_writer(start_node(db=postgres.new_database()), "SHOW backend_flush_after") == {"256kB"}


def test_a_node_cannot_be_evicted_in_the_middle_of_a_claim(start_node, postgres):
    node = start_node(db=postgres.new_database())
    dialect = databases.existing(node.settings)
    with databases.connected(dialect) as claiming, databases.connected(dialect) as judging:
        [heartbeat] = judging.run(nodes.heartbeats)

        def evict_during_a_claim(tx):
            assert nodes.fires(tx, heartbeat.id)()
            return judging.run(lambda other: nodes.evict(other, heartbeat, START))

        assert not claiming.run(evict_during_a_claim)
        assert judging.run(lambda tx: nodes.evict(tx, heartbeat, START))
