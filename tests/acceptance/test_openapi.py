import subprocess
import sys
from pathlib import Path

import pytest

from meerkat_daemon.api.catalogue import ENDPOINTS
from tests.support.node import ok


def test_every_endpoint_is_described(start_node):
    paths = ok(start_node().root.get("/openapi.json"))["paths"]
    described = {(method.upper(), path) for path, operations in paths.items() for method in operations}
    assert described == {(endpoint.method, endpoint.path) for endpoint in ENDPOINTS}


@pytest.mark.parametrize("plane", ["internal", "console"])
def test_no_input_gives_a_500_or_an_answer_outside_the_schema(start_node, postgres, service, tmp_path, plane):
    # Postgres is the stricter database. Only the console writes routes, and its run makes no schedule due, so no
    # made-up address is ever called.
    node = start_node(db=postgres.new_database())
    service.answers(500)
    job = node.create(metadata={"a": "b"}, body={"c": None}, every="PT1H")
    node.rows(job, 1)
    context = node.client.context
    url, token = (context.url, context.token) if plane == "internal" else (context.console_url, context.console_token)
    schedules = "^/api/(schedules|runs)"
    scope = ["--include-path-regex", schedules] if plane == "internal" else ["--exclude-path-regex", schedules]
    known_id = f'[parameters]\n"path.id" = "{job}"\n' if plane == "internal" else ""
    last = '[[operations]]\ninclude-name = "DELETE /api/schedules/{id}"\nparameters = { "path.id" = "sch_other" }\n'
    (tmp_path / "schemathesis.toml").write_text(known_id + last)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json", *scope]
    command += ["--header", f"Authorization: Bearer {token}", "--exclude-path", "/api/events", "--seed", "1"]
    command += ["--max-examples", "15", "--phases", "fuzzing", "--generation-database", "none", "--no-color"]
    command += [
        "--checks",
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
