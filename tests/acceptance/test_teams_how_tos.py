"""The how-tos for teams, run by a shell that has no root token."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from meerkatctl.client import Filters
from tests.support.generated import PROJECT
from tests.support.process import bare_environment


@pytest.fixture
def follow(sh, service, tmp_path):
    """Mints the page's admin token as root, and gives the page's other blocks with a way to run them under it."""

    def follow(page):
        text = (PROJECT / f"docs/how-to/{page}.md").read_text()
        text = re.sub(r"http://[^\s']+\.svc:(\*|8000)", service.url, text)
        for manifest in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
            (tmp_path / "preview.toml").write_text(manifest)
        minting, *blocks = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
        environment = bare_environment(tmp_path) | {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "MEERKAT_URL": sh.node.url,
            "MEERKAT_CONSOLE_URL": sh.node.console_url,
            "MEERKAT_CONSOLE_TOKEN": sh(minting.removeprefix("meerkatctl ")).out.strip(),
            "ENV": "pr-12",
            "PREVIEW_KEY": "k3y",
        }

        def run(block):
            subprocess.run(["bash", "-ec", block], cwd=tmp_path, env=environment, input=b"k3y", check=True)

        return blocks, run

    return follow


def test_a_preview_is_made_and_torn_down_without_root(follow, sh, service):
    (opened, closed), run = follow("make-preview-environments")
    client = sh.node.client
    before = client.routes(), client.secrets(), [token.id for token in client.tokens()]
    run(opened)
    assert (service.call().path, service.call().headers["X-Api-Key"]) == ("/bill", "k3y")
    run(closed)
    assert (client.routes(), client.secrets(), [token.id for token in client.tokens()]) == before
    assert client.schedules() == [] and len(client.deleted(Filters(route="pr-12"))) == 1


def test_a_team_sets_itself_up(follow, sh):
    [setting_up], run = follow("share-an-installation")
    run(setting_up)
    assert {token.name for token in sh.node.client.tokens() if token.minted_by} == {"pay-ci", "pay-night-shift"}
