"""The tutorial, typed as it is written."""

import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.clock import far_from_now
from tests.support.generated import PROJECT
from tests.support.process import Process, bare_environment

TUTORIAL = far_from_now((PROJECT / "docs/tutorial.md").read_text())
# What differs from one day to the next: ids, dates and lengths of time.
_VARYING = (
    r"(?<=sch_)\w+|(?<=run-)\w+|(\w{3} )?[\d-]{10} |\d\d:\d\d:\d\d|(?<!run )\bnow\b|\b(\d[\d.]*(ms|[dhms]))+\b( ago)?"
)


def steps():
    for block in re.findall(r"```console\n(.*?)```", TUTORIAL, re.DOTALL):
        for step in block.split("\n$ "):
            line, *shown = step.removeprefix("$ ").splitlines()
            yield line, shown


def steady(text):
    return " ".join(re.sub(_VARYING, "*", text).split())


def on_a_terminal(line, folder, environment):
    screen, terminal = pty.openpty()
    printed = b""
    with subprocess.Popen(["bash", "-c", line], cwd=folder, env=environment, stdout=terminal, stderr=terminal):
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as reader, suppress(OSError):  # Linux ends a terminal with an error
            while chunk := reader.read(4096):
                printed += chunk
    return printed.decode()


def test_the_tutorial_prints_what_it_shows(tmp_path):
    serve, shop_line = (shlex.split(line) for line in re.findall(r"```sh\n(.*)\n```", TUTORIAL))
    assert serve == ["meerkatctl", "serve"]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = bare_environment(tmp_path) | {"PATH": path, "NO_COLOR": "1", "COLUMNS": "200", "TZ": "UTC"}
    with ExitStack() as stack:
        stack.enter_context(Process(tmp_path, root_token=None, vault_key=None, data_dir=None))
        start_shop = [sys.executable, PROJECT / shop_line[1], "0"]
        shop = stack.enter_context(subprocess.Popen(start_shop, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        stack.callback(shop.terminate)
        port = shop.stdout.readline().split()[-1]
        for line, shown in steps():
            printed = on_a_terminal(line.replace(shop_line[2], port), tmp_path, environment)
            for expected in shown:
                assert steady(expected.replace(shop_line[2], port)) in steady(printed), line
