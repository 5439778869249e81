"""What the project says of where and how it runs."""

import configparser
import subprocess
import sys

import pytest
import tomli
import yaml
from packaging.requirements import Requirement

from meerkatctl.core.routing.calls import MAX_TIMEOUT
from meerkatctl.core.values import durations
from meerkatctl.version import __version__
from tests.support.generated import PROJECT

REQUIRED = [*map(Requirement, tomli.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"])]


def test_every_dependency_has_a_lower_bound():
    assert [each.name for each in REQUIRED if ">=" not in str(each.specifier)] == []


def test_windows_is_not_asked_for_uvloop():
    on_windows = [each.name for each in REQUIRED if not each.marker or each.marker.evaluate({"sys_platform": "win32"})]
    assert "uvloop" not in on_windows and "httpx" in on_windows


def test_the_command_line_needs_nothing_that_windows_lacks():
    lacking = "import sys; sys.modules |= dict.fromkeys(['uvloop', 'fcntl', 'resource', 'termios', 'pty', 'pwd'])"
    subprocess.run([sys.executable, "-c", f"{lacking}; from meerkatctl.cli.main import build; build()"], check=True)


def test_serving_on_windows_is_refused_with_a_way_forward(offline, monkeypatch):
    offline("serve --help")
    monkeypatch.setattr(sys, "platform", "win32")
    assert "WSL" in offline("serve --firing neither", code=1).err


@pytest.fixture
def kubernetes():
    return {
        each["kind"]: each["spec"] for each in yaml.safe_load_all((PROJECT / "examples/kubernetes.yaml").read_text())
    }


def test_the_kubernetes_example_lets_every_call_end_before_it_kills(kubernetes):
    pod = kubernetes["Deployment"]["template"]["spec"]
    [drain] = [each["value"] for each in pod["containers"][0]["env"] if each["name"] == "MEERKAT_DRAIN"]
    assert MAX_TIMEOUT < durations.parse(drain) < pod["terminationGracePeriodSeconds"] * 1000


def test_the_kubernetes_example_is_pinned_bounded_and_kept_available(kubernetes):
    [container] = kubernetes["Deployment"]["template"]["spec"]["containers"]
    assert container["image"].endswith(f":{__version__}") and container["resources"]["limits"]["memory"]
    assert kubernetes["PodDisruptionBudget"]["selector"] == kubernetes["Deployment"]["selector"]


def test_the_systemd_example_unpacks_where_it_may_execute():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(PROJECT / "examples/meerkatctl.service")
    assert "User" in unit["Service"] and "DynamicUser" not in unit["Service"]
