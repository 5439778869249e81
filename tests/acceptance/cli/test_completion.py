"""Each script in its real shell, on a real terminal."""

import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.generated import PROJECT
from tests.support.waiting import until

SHELLS = {
    "bash": (["--norc", "-i"], "source {}/meerkatctl.bash"),
    "bash 3": (["--norc", "-i"], "enable -n mapfile readarray compopt; source {}/meerkatctl.bash"),
    "zsh": (["-f", "-i"], "autoload -U compinit; compinit -u -D; source {}/_meerkatctl"),
    "fish": (["--no-config", "-i"], "source {}/meerkatctl.fish"),
}
# Completion runs the real program, with patience for a busy machine.
# A line that is entered only has its arguments written down.
RECORDER = """#!/bin/sh
[ "$1" = __complete ] && exec {python} -c '
from meerkatctl.cli.framework import completer
completer._TIMEOUT = 30
import meerkatctl.__main__' "$@"
printf '%s|' "$@" > entered.tmp && mv entered.tmp entered
"""


@contextmanager
def terminal(shell, folder):
    options, set_up = SHELLS[shell]
    (folder / "meerkatctl").write_text(RECORDER.format(python=sys.executable))
    (folder / "meerkatctl").chmod(0o755)
    near, far = pty.openpty()
    variables = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "HOME": str(folder), "TERM": "dumb"}
    attach = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
    child = subprocess.Popen(
        [sys.executable, "-c", attach, shell.split()[0], *options], stdin=far, cwd=folder, env=variables
    )

    def entered():
        while select.select([near], [], [], 0)[0]:
            os.read(near, 4096)
        return (folder / "entered").exists()

    def type_line(keys):
        os.write(near, f"{keys}\n".encode())
        until(entered, 60)
        text = (folder / "entered").read_text()
        (folder / "entered").unlink()
        return text

    try:
        type_line(f"{set_up.format(PROJECT / 'completions')}; meerkatctl ready")
        yield type_line
    finally:
        child.kill()
        child.wait()
        os.close(near), os.close(far)


@pytest.mark.parametrize("shell", SHELLS)
def test_commands_names_flags_and_files_complete_in_the_real_shell(shell, sh, tmp_path, need_program):
    need_program(shell.split()[0])
    sh.node.create(name="close $(the) day's books", cron="@yearly", metadata={"station": "42"})
    (tmp_path / "stations.toml").touch()
    with terminal(shell, tmp_path) as type_line:
        assert type_line("meerkatctl sched\tpau\tclo\t") == "schedule|pause|close $(the) day's books|"
        rub_out = "\b" if shell == "bash 3" else ""  # it cannot be told to leave out the space after a word
        assert type_line(f"meerkatctl runs --rou\ts\t--meta st\t{rub_out}4\t") == "runs|--route|svc|--meta|station=42|"
        assert type_line("meerkatctl apply -f stat\t") == "apply|-f|stations.toml|"


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("why ", ""),
        ("runs -o j", "json\n"),
        ("runs --state=d", "--state=done\n--state=dropped\n"),
        ("schedule list --state f", "failing\nfinished\n"),
        ("--context 'a b' tok", "token\n"),
    ],
)
def test_fixed_words_complete_without_a_daemon(offline, closed_url, monkeypatch, line, found):
    monkeypatch.setenv("MEERKAT_URL", closed_url)
    monkeypatch.setenv("MEERKAT_TOKEN", "any")
    assert offline(f'__complete fish "meerkatctl {line}"') == (found, "")
