"""Runs commands in the test's process, against a node."""

import io
import json
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from meerkatctl.cli.main import run


class Done(NamedTuple):
    out: str
    err: str


class _Stream(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.isatty = lambda: terminal


class Shell:
    def __init__(self, node, monkeypatch):
        self.node, self._monkeypatch = node, monkeypatch
        for field in ("url", "token", "console_url", "console_token") if node else ():
            monkeypatch.setenv(f"MEERKAT_{field.upper()}", getattr(node.client.context, field))

    def __call__(self, line, code=0, stdin="", terminal=False):
        out, err = _Stream(terminal), _Stream(False)
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with redirect_stdout(out), redirect_stderr(err):
            exited = run(shlex.split(line))
        assert exited == code, out.getvalue() + err.getvalue()
        return Done(out.getvalue(), err.getvalue())

    def json(self, line, **details):
        return json.loads(self(f"{line} -o json", **details).out)
