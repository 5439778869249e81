import subprocess
import sys
from functools import partial

import httpx

from meerkatctl.client import Route
from tests.support.generated import PROJECT
from tests.support.process import Process, bare_environment
from tests.support.service import Service
from tests.support.waiting import free_port, is_listening, until

NOW = {"name": "job", "routeId": "svc", "every": "PT1H"}


def test_the_example_service_verifies_deduplicates_and_reports(tmp_path):
    port = free_port()
    with Process(tmp_path) as daemon:
        client = daemon.client
        variables = bare_environment(tmp_path) | {
            "MEERKAT_URL": client.context.url,
            "MEERKAT_TOKEN": client.context.token,
        }
        example = [sys.executable, PROJECT / "examples/service.py", str(port)]
        with subprocess.Popen(example, env=variables, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as child:
            try:
                until(lambda: is_listening(port))
                with Service() as spy:
                    client.put_route(Route(id="reports", upstream=spy.url, identity="jwt"))
                    spy.answers(202)
                    job = client.create(NOW | {"routeId": "reports", "role": "reporter"}).id
                    headers = dict(spy.call().headers)
                forged = headers | {
                    name: value[:-8] + "A" * 8 for name, value in headers.items() if value.startswith("Bearer")
                }
                post = partial(httpx.post, f"http://127.0.0.1:{port}", trust_env=False)
                assert [post(headers=each).status_code for each in (forged, headers, headers)] == [401, 202, 202]
                assert until(lambda: client.runs(job))[0].detail == "4 parts built"
            finally:
                child.kill()
            assert child.stdout.read().count("building") == 1
