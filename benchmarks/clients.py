"""The command line's start-up."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks import harness

# Our command line keeps httpx from loading its own, so the floor must too.
FLOOR = "import sys; sys.modules['httpx._main'] = None; import typer, httpx"


def run(sink, postgres):
    with harness.daemon(sink) as daemon:
        context = daemon.client.context
        harness.fill(daemon.client, 10)
        variables = os.environ | {"MEERKAT_URL": context.url, "MEERKAT_TOKEN": context.token}
        meerkatctl = Path(sys.executable).with_name("meerkatctl")
        contenders = {
            "ours": lambda: _process([meerkatctl, "schedule", "list", "-o", "json"], variables),
            "floor": lambda: _process([sys.executable, "-c", FLOOR], variables),
        }
        ours, floor = map(median, harness.in_turns(contenders, 21).values())
        yield (
            "schedule list -o json",
            f"{ours:.0f} ms, {ours / floor:.2f} times the {floor:.0f} ms of importing typer and httpx",
        )


def _process(command, variables):
    return harness.timed(lambda: subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, check=True))
