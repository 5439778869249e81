import json
import subprocess

from tests.support.process import MEERKATCTL
from tests.support.shell import Shell
from tests.support.waiting import free_port


def test_runs_follow_prints_each_run_as_it_ends_and_outlives_a_restart(start_node, monkeypatch):
    node = start_node(console_port=free_port())
    Shell(node, monkeypatch)
    node.rows(node.create(name="before"), 1)
    with subprocess.Popen([*MEERKATCTL, "runs", "--follow", "-o", "json"], stdout=subprocess.PIPE) as child:
        try:
            names = (json.loads(line)["scheduleName"] for line in child.stdout)
            assert next(names) == "before"
            node.create(name="meanwhile")
            assert next(names) == "meanwhile"
            node.restart()
            node.create(name="afterwards")
            assert next(names) == "afterwards"
        finally:
            child.kill()
