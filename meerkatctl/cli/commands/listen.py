"""meerkatctl listen."""

import logging
import shutil
import signal
from contextlib import ExitStack, suppress
from functools import partial
from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage, command, group
from meerkatctl.cli.output.printing import warn
from meerkatctl.client import Client, Session
from meerkatctl.client.listening.command import run_command
from meerkatctl.core.values import moments
from meerkatctl.core.values.concurrency import DEFAULT_MAX_CONCURRENT
from meerkatctl.core.values.text import printable, quoted
from meerkatctl.system import log_writer

app = group()


class _Timed(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{moments.rfc3339(int(record.created) * 1000)} {printable(record.getMessage())}"


@command(
    app,
    "listen",
    """
    meerkatctl listen --identity reports -- ./nightly.sh
    meerkatctl listen --identity dev --forward http://127.0.0.1:3000
    """,
)
def listen(
    client: Client,
    words: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Run for each run.")] = None,
    identity: Annotated[str | None, typer.Option(metavar="NAME", help="The token's identity.")] = None,
    flow: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Offer this flow to its mobs. Repeats.")
    ] = None,
    resume: Annotated[str | None, typer.Option(metavar="SESSION", help="Go on as this earlier session.")] = None,
    max_concurrent: Annotated[
        int, typer.Option(min=1, metavar="N", help="Runs at once. Further turns wait in the daemon.")
    ] = DEFAULT_MAX_CONCURRENT,
    forward: Annotated[str | None, typer.Option(metavar="URL", help="Call this server instead of a command.")] = None,
    keep_output: Annotated[bool, typer.Option("--keep-output", help="Store a success's output too.")] = False,
) -> None:
    """Receive an identity's runs on this machine. It needs that identity's token as MEERKAT_TOKEN.

    The command gets the body on standard input, and MEERKAT_JOB variables. Exit 0 is done, 75 asks for a deferral, and
    anything else fails the run with the end of standard error. meerkatctl logs prints a failure's output.
    """
    if bool(words) == bool(forward):
        raise WrongUsage("give a command after --, or --forward URL")
    if keep_output and forward:
        raise WrongUsage("--keep-output is for a command, and --forward runs none; leave it out")
    if words and not shutil.which(words[0]):
        warn(f"{quoted(words[0])} is not a program here, so runs will fail; a script in this folder needs ./")
    log = logging.getLogger("meerkat")
    log.addHandler(handler := log_writer.Handler())
    handler.setFormatter(_Timed())
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    session = Session(
        identity, flows=inputs.names(flow), resume=resume, max_concurrent=max_concurrent, context=client.context
    )
    with ExitStack() as stack, session, suppress(KeyboardInterrupt):
        stack.callback(handler.flush)  # before any last line of the command's own
        if forward:
            session.forward(forward)
        else:
            session.serve(partial(run_command, words or [], keep_output=keep_output))
