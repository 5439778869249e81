"""examples/node-service, compiled against a daemon's own OpenAPI document and run against that daemon."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from meerkat_daemon.engine.clock import Clock
from meerkatctl.client import Route
from tests.support.clock import ManualClock
from tests.support.generated import PROJECT
from tests.support.node import ok
from tests.support.waiting import free_port, until

EXAMPLE = PROJECT / "examples/node-service"
MORE_THAT_COMPILES = """
import createClient from "openapi-fetch";
import type { paths } from "./meerkat.js";

const client = createClient<paths>();
await client.POST("/api/schedules", { body: FIRST_EXAMPLE });
await client.PUT("/api/routes/{id}", {
  params: { path: { id: "orders" } },
  body: { upstream: "http://orders.test", endpoints: [{ path: "/jobs/**" }] },
});
const { data } = await client.POST("/api/schedules/apply", { body: { scope: { a: "b" }, schedules: [] } });
data?.create.length; // a plan always has its lists
// @ts-expect-error: a name is still required
await client.POST("/api/schedules", { body: { routeId: "orders" } });
"""


@pytest.fixture
def node(start_node):
    """Its clock starts at the real time, by which the shop checks a token."""
    return start_node(clock=ManualClock(Clock().now()), retry_waits=(0,))


@pytest.fixture
def shop(node, need_program, tmp_path):
    """Builds and starts the example, and gives a client of it. What it prints goes to shop.log."""
    npm, node_js = need_program("npm"), need_program("node")
    need_program(str(EXAMPLE / "node_modules/.bin/tsc"))
    folder, log, port = tmp_path / "shop", tmp_path / "shop.log", free_port()
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("node_modules", "dist", "meerkat.d.ts"))
    (folder / "node_modules").symlink_to(EXAMPLE / "node_modules")
    first_example = (PROJECT / "docs/api.md").read_text().split("-d '")[1].split("'")[0]
    (folder / "more.ts").write_text(MORE_THAT_COMPILES.replace("FIRST_EXAMPLE", first_example))

    variables = os.environ | {"MEERKAT_URL": node.url, "MEERKAT_TOKEN": node.mint(routes=["shop"]).token}
    subprocess.run([npm, "run", "build", "--no-update-notifier"], cwd=folder, env=variables, check=True)
    with ExitStack() as stack:
        start, output = [node_js, "dist/service.js"], stack.enter_context(log.open("w"))
        child = stack.enter_context(
            subprocess.Popen(start, cwd=folder, env=variables | {"PORT": str(port)}, stdout=output)
        )
        stack.callback(child.terminate)
        until(lambda: "listening" in log.read_text(), 60)
        yield stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30))


def pass_on(call, shop, changed=()):
    headers = httpx.Headers(call.headers.items())
    headers.update(changed)
    return shop.post(call.path, headers=headers, content=call.body).status_code


def test_the_node_service_schedules_verifies_recognises_a_repeat_and_reports(node, shop, service, tmp_path):
    # One test, because the build takes seconds.
    node.client.put_route(Route(id="shop", upstream=str(shop.base_url), identity="jwt"))
    ok(shop.post("/carts/42"), 204)
    ok(shop.post("/carts/42"), 204)
    [reminder] = ok(node.api.get("/api/schedules"))
    assert reminder["metadata"] == {"svc": "shop", "cart": "42"}

    ok(shop.post("/exports"), 204)
    [export] = ok(node.api.get("/api/schedules?name=export"))
    node.leap(1000)
    [row] = node.rows(export["id"], 1)
    assert (row.state, row.detail) == ("done", "4,800 rows")

    # The test's own service takes a call and its retry, to pass them on.
    node.client.put_route(Route(id="shop", upstream=service.url, identity="jwt"))
    service.answers(503, 200)
    node.client.run(reminder["id"])
    first, retry = service.call(1), service.call(2)
    node.change_route(identity="jwt")
    node.create(path="/jobs/remind", body={"cart": "of another route"})
    assert pass_on(service.call(3), shop) == 401
    unsigned = first.headers["Authorization"].rpartition(".")[0]
    other_signature = retry.headers["Authorization"].rpartition(".")[2]
    assert pass_on(first, shop, {"Authorization": f"{unsigned}.{other_signature}"}) == 401
    assert pass_on(first, shop, {"Meerkat-Job-Turn": "another"}) == 401
    assert [pass_on(call, shop) for call in (first, first, retry)] == [200, 200, 200]
    assert (tmp_path / "shop.log").read_text().splitlines()[1:] == ['reminded {"cart":"42"}']

    # Two runs of one turn: the second starts nothing while the first is at work, nor once that is done.
    service.answers(503, 202)
    job = node.create(routeId="shop", path="/jobs/export")
    other, accepted = service.call(4), service.call(5)
    assert pass_on(accepted, shop) == 202 and pass_on(other, shop) in (424, 200)
    assert node.rows(job, 2)[1].state == "done" and pass_on(other, shop) == 200
