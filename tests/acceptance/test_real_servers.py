"""Against a real web server, and through a real proxy."""

import re
import shlex
import threading

import pytest

from meerkatctl import Session
from meerkatctl.client import Client, Context, Identity, Route, Unreachable
from tests.support.generated import PROJECT
from tests.support.process import Process, command
from tests.support.waiting import until

OK = r"printf 'Content-Type: text/plain\r\n\r\n'"


def test_the_readmes_first_schedule_ends_done(tmp_path, servers):
    upstream = servers.lighttpd({"/jobs/close": OK})
    lines = re.findall(r"^meerkatctl ((?:route|schedule) .*)", (PROJECT / "README.md").read_text(), re.MULTILINE)
    with Process(tmp_path, root_token=None):
        for line in lines:
            command(tmp_path, *shlex.split(line.replace("http://127.0.0.1:8000", upstream)))
        assert "\tdone\t" in until(lambda: command(tmp_path, "runs", "close").stdout)


def test_a_job_that_streams_as_it_works_gets_to_its_end(start_node, servers, tmp_path):
    script = f"set -e; {OK}; for part in 1 2 3 4 5; do seq 10000; sleep 0.05; done; touch {tmp_path}/finished"
    node = start_node()
    node.client.put_route(Route(id="svc", upstream=servers.lighttpd({"/jobs/close": script})))
    assert node.rows(node.create(), 1)[0].state == "done" and (tmp_path / "finished").exists()


def test_events_pass_through_nginx(start_node, servers):
    node = start_node()
    context = Context(url=servers.nginx(node.url), token=node.client.context.token)
    with Client(context, timeout=20) as client, client.events() as events:
        job = node.create(cron="@yearly")
        assert next(events).changed == [job]


def test_a_session_attaches_through_nginx(start_node, servers):
    node = start_node()
    token = node.client.put_identity(Identity(name="reports")).token
    with Session(context=Context(url=servers.nginx(node.url), token=token)) as session:
        threading.Thread(target=session.serve, args=[lambda run, body: "through"], daemon=True).start()
        assert session.attached.wait(20)
        assert node.rows(node.create(routeId=None, target={"identity": "reports"}), 1)[0].detail == "through"


def test_a_proxys_own_answers_are_not_blamed_on_the_address(start_node, servers):
    node = start_node()
    with Client(Context(url=servers.nginx(node.url), token=node.client.context.token)) as client:
        with pytest.raises(Unreachable, match=r"413: a proxy .* raise its limit"):
            client.replace("sch_x", node.payload(body="x" * 1_100_000))
        node.stop()
        with pytest.raises(Unreachable, match="502: a proxy there cannot reach the daemon"):
            client.schedules()
