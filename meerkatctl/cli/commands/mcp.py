"""meerkatctl mcp."""

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

import typer

from meerkatctl.cli.framework.declaring import can_ask, command, group
from meerkatctl.cli.output.printing import say
from meerkatctl.client import Client, Invalid

app = group()


class Allow(StrEnum):
    ACT = "act"
    WRITE = "write"


@command(app, "mcp", "meerkatctl mcp\nmeerkatctl mcp --allow act --context staging")
def mcp(
    connect: Callable[[], Client],
    allow: Annotated[
        list[Allow] | None,
        typer.Option(help="act: also pause, resume, run, replay and cancel. write: those, and upsert and delete."),
    ] = None,
) -> None:
    """Let an AI agent read schedules, over the Model Context Protocol.

    The agent's host starts this command, and speaks to it on standard input and output. It needs the extra
    meerkatctl[mcp]. The token's bounds hold as ever.
    """
    from meerkatctl.cli.agents import tools

    try:
        from meerkatctl.cli.agents.server import serve
    except ImportError as error:
        if (error.name or "").partition(".")[0] != "mcp":
            raise
        raise Invalid(
            "this needs version 2 of the package mcp; install meerkatctl with its extra, as in: "
            "pip install 'meerkatctl[mcp]', or in a clone '.[mcp]'"
        ) from None

    offered = tools.READING
    if allow:
        offered += tools.ACTING + (tools.WRITING if Allow.WRITE in allow else ())
    client = connect()
    if can_ask():
        say("waiting for an MCP client on standard input; Ctrl-D ends it")
    serve(client, offered)
