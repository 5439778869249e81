import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import tomli
import yaml

from tests.support.generated import PROJECT

EXAMPLE = (PROJECT / "examples/schedules.toml").read_text()


def test_the_schema_accepts_the_example_and_refuses_a_misspelt_key(offline):
    schema = json.loads(offline("validate --schema").out)
    assert jsonschema_rs.is_valid(schema, tomli.loads(EXAMPLE))
    assert not jsonschema_rs.is_valid(schema, tomli.loads(EXAMPLE + "evry = 1"))


def test_the_example_workflow_applies_the_example_manifest(sh, service):
    Path("schedules").mkdir()
    Path("schedules/stations.toml").write_text(EXAMPLE.replace("http://127.0.0.1:8000", service.url))
    steps = yaml.safe_load((PROJECT / "examples/github-workflow.yml").read_text())["jobs"]["converge"]["steps"]
    variables = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "GITHUB_STEP_SUMMARY": "summary",
    }
    for step in steps[-2:]:
        subprocess.run([shutil.which("bash"), "-e", "-c", step["run"]], env=variables, check=True)
    assert "+ route stations-api\n+ station 42" in Path("summary").read_text()
    assert service.call().body == b'{"station":"42"}'
    sh("diff -f schedules --prune")
