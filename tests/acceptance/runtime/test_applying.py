"""Local development, as its how-to has it."""

import re
import shlex

from tests.support.clock import far_from_now
from tests.support.generated import PROJECT
from tests.support.process import Process, command
from tests.support.waiting import until

HOW_TO = (PROJECT / "docs/how-to/develop-locally.md").read_text()


def test_one_command_serves_a_folder_as_it_is_edited(tmp_path, service):
    manifest = far_from_now(re.search(r"```toml\n(.*?)```", HOW_TO, re.DOTALL)[1])
    line = re.search(r"meerkatctl serve (--apply .*)", HOW_TO)[1].replace("http://127.0.0.1:8000", service.url)
    (tmp_path / "schedules").mkdir()
    (file := tmp_path / "schedules/shop.toml").write_text(manifest)
    with Process(tmp_path, flags=shlex.split(line), root_token=None, vault_key=None, data_dir=None) as daemon:
        until(lambda: "applied: 1 created" in daemon.log.read_text())
        file.write_text(manifest + "evry = 1")
        until(lambda: "not applied: schedules/shop.toml" in daemon.log.read_text())
        file.write_text(manifest.replace("/close", "/shut"))
        until(lambda: "applied: 0 created, 1 updated" in daemon.log.read_text())
        command(tmp_path, "schedule", "run", "close-day", "--wait")
        assert [call.path for call in service.calls] == ["/shut"]
        assert daemon.stop() == 0
