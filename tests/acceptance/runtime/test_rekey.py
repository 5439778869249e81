"""A cluster changes its vault key under load, and the first try is killed halfway."""

import signal
import sys
from contextlib import ExitStack
from subprocess import run

from meerkatctl.client import ApplyRequest, Filters, Report, Route, json_body
from tests.support.process import VAULT_KEY, Process, bare_environment, command
from tests.support.waiting import until

NEW_KEY = "a-newer-key-for-tests-only"
# Killed inside the transaction that moves the secrets, or else between that and the open runs.
DYING = """
import os, signal, sys
from meerkat_daemon.runtime import rekeying
from meerkatctl.cli.main import main
calls, resealed = iter(range(int(sys.argv.pop()))), rekeying._resealed
def reseal_or_die(*arguments):
    if next(calls, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return resealed(*arguments)
rekeying._resealed = reseal_or_die
main()
"""
SECRETS = 10


def test_no_secret_and_no_call_is_lost(tmp_path, postgres, service):
    def goes_on():
        made = len(service.calls)
        until(lambda: len(service.calls) > made + 2 * SECRETS)

    both = {"db": postgres.new_database(), "vault_key": f"{NEW_KEY},{VAULT_KEY}"}
    variables = {f"MEERKAT_{name.upper()}": value for name, value in both.items()}
    with Process(tmp_path / "first", db=both["db"]) as first:
        for number in range(SECRETS):
            first.client.put_secret(f"key{number}", f"value-{number}-sealed")
        first.stop()
    with ExitStack() as stack:
        nodes = [stack.enter_context(Process(tmp_path / name, node=name, min_every="1ms", **both)) for name in "ab"]
        client = nodes[0].client
        client.put_route(Route(id="svc", upstream=service.url, identity="jwt"))
        service.answers(202, 200)
        accepted = client.create({"name": "long", "routeId": "svc", "every": "P1D", "headers": {"A": "$key0"}}).id
        long_run = service.call(1).run
        entries = [
            {"name": f"{n}", "routeId": "svc", "path": f"/{n}", "every": "PT0.5S", "headers": {"A": f"$key{n}"}}
            for n in range(SECRETS)
        ]
        client.apply(ApplyRequest(scope={"a": "b"}, schedules=[*map(json_body, entries)]))
        for dies_after in (SECRETS // 2, SECRETS + 1):
            goes_on()
            line = [sys.executable, "-c", DYING, "vault", "rekey", str(dies_after)]
            assert run(line, env=bare_environment(tmp_path) | variables, check=False).returncode == -signal.SIGKILL
        goes_on()
        command(tmp_path, "vault", "rekey", **variables)
        for node in nodes:
            assert node.stop() == 0
            node.settings["vault_key"] = NEW_KEY
            node.start()
        goes_on()
        client.report(accepted, Report(run=long_run, state="done", detail="saw value-0-sealed"))
        client.pause_matching(Filters(), everything=True)
        until(lambda: not any(view.run_id for view in client.schedules()))
        rows = client.runs(limit=None)
        assert client.runs(accepted)[0].detail == "saw [secret]"
    assert {row.state for row in rows} == {"done"} and {row.run_id for row in rows} == {
        call.run for call in service.calls
    }
    assert all(call.headers["A"] == f"value-{call.path[1:]}-sealed" for call in service.calls[1:])
