import subprocess
import sys
from pathlib import Path

import pytest

from meerkat_daemon.runtime.catalogue import ENDPOINTS
from tests.support.node import ok


def test_every_endpoint_is_described(start_node):
    paths = ok(start_node().root.get("/openapi.json"))["paths"]
    described = {(method.upper(), path) for path, operations in paths.items() for method in operations}
    assert described == {(endpoint.method, endpoint.path) for endpoint in ENDPOINTS}


@pytest.mark.parametrize("plane", ["internal", "console"])
def test_no_input_gives_a_500_or_an_answer_outside_the_schema(start_node, postgres, service, tmp_path, plane):
    # Postgres is the stricter database. Only the console writes routes, and its run makes no schedule due and tests
    # no alert, so no made-up address is ever called.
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
    command += ["--exclude-path", "/api/alerts/{name}/test"]
    command += ["--max-examples", "10", "--phases", "fuzzing", "--generation-database", "none", "--no-color"]
    command += [
        "--checks",
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


USES_THE_GENERATED_CLIENT = """
import sys
from generated import AuthenticatedClient
from generated.api.default import apply_schedules, create_schedule, get_schedule, list_schedules, upsert_schedule
from generated.models import ApplyRequest, Draft, UpsertScheduleMeta

client = AuthenticatedClient(*sys.argv[1:], httpx_args={"trust_env": False})
draft = {"name": "job", "routeId": "svc", "cron": "@yearly", "metadata": {"a": "b"}, "body": {"n": 1}}
created = create_schedule.sync(client=client, body=Draft.from_dict(draft))
request = ApplyRequest.from_dict({"scope": {"a": "b"}, "schedules": [draft | {"cron": "@daily"}]})
print(apply_schedules.sync(client=client, body=request).update[0].changes["cron"])
print(len(list_schedules.sync(client=client, route="svc")), get_schedule.sync("sch_none", client=client).error[:20])
key = UpsertScheduleMeta.from_dict({"meta.cart": "42"})
print(upsert_schedule.sync(client=client, meta=key, body=Draft.from_dict(draft)).metadata["cart"])
"""


def test_a_generated_client_works(start_node, need_program, tmp_path):
    generator = Path(need_program(str(Path(sys.prefix, "generator/bin/openapi-python-client"))))
    node = start_node()
    (tmp_path / "openapi.json").write_bytes(node.root.get("/openapi.json").content)
    (tmp_path / "config.yaml").write_text("post_hooks: []")
    flags = "--path openapi.json --config config.yaml --meta none --output-path generated --fail-on-warning"
    subprocess.run([generator, "generate", *flags.split()], cwd=tmp_path, check=True)
    command = [generator.with_name("python"), "-c", USES_THE_GENERATED_CLIENT, node.url, node.client.context.token]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert printed == "['@yearly', '@daily']\n1 there is no schedule\n42\n"
