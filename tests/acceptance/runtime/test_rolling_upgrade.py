"""A busy cluster of the last release, upgraded one node at a time."""

import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack

import pytest

from meerkatctl.client import ApplyRequest, Filters, Route, json_body
from meerkatctl.core.values.moments import rfc3339
from tests.support.generated import PROJECT
from tests.support.process import MEERKATCTL, Process
from tests.support.waiting import until

LAST_RELEASE = "b65c0c2"
TURNS = 1500


@pytest.fixture
def released(tmp_path, need):
    """The command line of the release, from the project's own history."""
    archive = subprocess.run(["git", "archive", LAST_RELEASE], cwd=PROJECT, capture_output=True, check=False)
    need(archive.returncode == 0, "the project's git history")
    (folder := tmp_path / "release").mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return ["env", f"PYTHONPATH={folder}:{folder}/daemon:{folder}/tui", sys.executable, "-m", "meerkatctl"]


def test_no_turn_is_lost_or_sent_under_two_identifiers(tmp_path, released, postgres, service):
    def answer(request):
        if request.path == "/0" and request.headers["Meerkat-Job-Attempt"] == "1":
            service.released.wait(120)  # in flight on an old node when the new one takes over
        return 200

    service.answers(answer)
    settings = {"db": postgres.new_database(), "drain": "1s", "node_lease": "5m"}
    with ExitStack() as stack:
        a, b = (stack.enter_context(Process(tmp_path / name, released, node=name, **settings)) for name in "ab")
        assert a.client.status().version == "0.2.0"
        a.client.put_route(Route(id="svc", upstream=service.url))
        a.client.upsert({"cart": "1"}, {"name": "cart", "routeId": "svc", "in": "P1D"})  # services are upgraded first
        assert [view.name for view in a.client.delete_matching({"cart": "1"})] == ["cart"]
        now = time.time_ns() // 1_000_000
        entries = [
            {"name": str(n), "routeId": "svc", "path": f"/{n}", "at": rfc3339(now + n * 6), "timeout": "PT2M"}
            for n in range(TURNS)
        ]
        a.client.apply(ApplyRequest(scope={"load": "1"}, schedules=[*map(json_body, entries)]))
        until(lambda: len(service.calls) >= 50)

        new = stack.enter_context(Process(tmp_path / "c", node="c", **settings))
        assert not a.is_ready() and not b.is_ready()
        for old in (a, b):
            assert old.stop() == 0
            old.program = MEERKATCTL
            old.start()

        until(lambda: new.client.status().counts["finished"] == TURNS, 60)
        assert len(new.client.runs(filters=Filters(state="done"), limit=None)) == TURNS
        assert [(node.name, node.firing) for node in new.client.status().nodes] == [(name, True) for name in "abc"]
    identifiers = defaultdict(set)
    for call in service.calls:
        identifiers[call.path].add((call.headers["Meerkat-Job-Turn"], call.headers["Meerkat-Job-Run"]))
    assert len(identifiers) == TURNS and {len(each) for each in identifiers.values()} == {1}
    assert [call.attempt for call in service.calls if call.path == "/0"] == [1, 2]
