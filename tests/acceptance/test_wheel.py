import asyncio
import json
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata

import mcp
from packaging.requirements import Requirement

from meerkatctl.client import Draft, Route
from tests.support.generated import PROJECT
from tests.support.process import ROOT_TOKEN, Process


def test_the_wheel_serves_outside_the_checkout_and_to_an_agent(tmp_path, service):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=PROJECT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    [installed] = metadata.distributions(path=[str(tmp_path / "site")])
    requirements = [each for each in map(Requirement, installed.requires) if each.name == "mcp"]
    assert not any(each.marker.evaluate({"extra": ""}) for each in requirements)
    [extra] = [each for each in requirements if each.marker.evaluate({"extra": "mcp"})]
    assert metadata.version("mcp") in extra.specifier

    # With -S the editable install is not seen, so the code can only come from the wheel.
    paths = [str(tmp_path / "site"), sysconfig.get_path("purelib")]
    program = [sys.executable, "-S", "-c", f"import sys; sys.path += {paths}; import meerkatctl.__main__"]
    with Process(tmp_path / "home", program) as daemon:
        assert daemon.client.status().database == "sqlite"
        daemon.client.put_route(Route(id="shop", upstream=service.url))
        made = daemon.client.create(Draft(name="close", route_id="shop", cron="@yearly"))
        variables = {"MEERKAT_CONSOLE_URL": daemon.client.context.console_url, "MEERKAT_CONSOLE_TOKEN": ROOT_TOKEN}
        arguments = [*program[1:], "mcp", "--allow", "act"]
        server = mcp.StdioServerParameters(command=program[0], args=arguments, env=variables, cwd=daemon.home)
        listed, _, why = asyncio.run(list_pause_and_explain(server))
        assert [each["id"] for each in listed["schedules"]] == [made.id]
        assert "paused" in why["reasons"][0].lower() and daemon.client.get(made.id).paused


async def list_pause_and_explain(server):
    calls = {"list_schedules": {}, "pause": {"schedule": "close"}, "why": {"schedule": "close"}}
    async with mcp.Client(server) as agent:
        return [json.loads((await agent.call_tool(*call)).content[0].text) for call in calls.items()]
