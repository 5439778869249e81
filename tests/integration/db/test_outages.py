import pytest

from meerkatctl.core.values.durations import SECOND
from tests.support.node import ok
from tests.support.relay import Relay
from tests.support.waiting import until


@pytest.mark.parametrize("failure", ["stopped", "read-only"])
def test_an_outage_is_a_delay(join, postgres, service, failure):
    def refuse_writes(setting):
        name = node.settings.db.rpartition("/")[2]
        postgres.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {setting}")
        postgres.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")

    service.answers(service.hold())
    node = join("a")
    in_flight, later = node.create(), node.create(at=node.moment(SECOND))
    service.call()
    postgres.stop() if failure == "stopped" else refuse_writes("on")
    try:
        service.released.set()
        ok(node.api.post("/api/schedules", json=node.payload()), 503)
        until(lambda: node.root.get("/readyz").status_code == 503)
        ok(node.root.get("/healthz"))
    finally:
        postgres.start() if failure == "stopped" else refuse_writes("off")
    until(lambda: node.leap(SECOND) or (node.root.get("/readyz").is_success and len(node.client.runs()) == 2))
    assert [(row.state, row.attempt) for job in (in_flight, later) for row in node.rows(job, 1)] == [("done", 1)] * 2


def test_a_database_that_goes_silent_is_a_503_and_not_a_wait(start_node, postgres):
    with Relay(postgres.port) as relay:
        node = start_node(db=postgres.new_database().replace(str(postgres.port), str(relay.port)))
        ok(node.root.get("/api/routes"))
        relay.flowing.clear()
        try:
            assert "the database is away" in ok(node.root.get("/api/routes"), 503)["error"]
        finally:
            relay.flowing.set()
            node.stop()
