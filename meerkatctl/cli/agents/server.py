"""Serves tools on standard input and output. Only this module needs the package `mcp`."""

import asyncio
import inspect
from collections.abc import Sequence
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from meerkatctl.cli.agents import answers
from meerkatctl.cli.agents.tools import READING, Tool
from meerkatctl.client import Client, Refusal, Unreachable
from meerkatctl.core.values import decoding
from meerkatctl.core.values.text import listed, quoted
from meerkatctl.version import __version__

_INSTRUCTIONS = f"""meerkatctl is a scheduler that calls HTTP endpoints. A schedule's rule makes turns fall due, each
attempt at a turn is a run, and a route is the service that is called. Start with status; ask why about one schedule.
Answers are JSON. {answers.NOTICE}"""


def serve(client: Client, tools: Sequence[type[Tool]]) -> None:
    async def until_input_ends() -> None:
        server = build(client, tools)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    asyncio.run(until_input_ends())


def build(client: Client, tools: Sequence[type[Tool]]) -> Server[Any]:
    by_name = {tool.name: tool for tool in tools}

    async def list_tools(_context: ServerRequestContext[Any], _page: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[*map(_described, tools)])

    async def call_tool(_context: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in by_name:
            advice = f"use {listed(by_name)}. Tools that change something need meerkatctl mcp --allow"
            raise MCPError(types.INVALID_PARAMS, f"there is no tool {quoted(call.name)}; {advice}")
        return await asyncio.to_thread(_call, client, by_name[call.name], call.arguments or {})

    return Server(
        "meerkatctl", version=__version__, instructions=_INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


def _call(client: Client, tool: type[Tool], arguments: dict[str, Any]) -> types.CallToolResult:
    try:
        answer = decoding.read(msgspec.json.encode(arguments), tool).answer(client)
    except (Refusal, Unreachable) as error:
        answer = {"error": str(error)}
    text = types.TextContent(text=answers.as_json(answer))
    return types.CallToolResult(content=[text], is_error="error" in answer)


def _described(tool: type[Tool]) -> types.Tool:
    _, shapes = msgspec.json.schema_components([tool])
    own = shapes.pop(tool.__name__)
    schema = {"type": "object", "properties": own["properties"], "required": own["required"]}
    return types.Tool(
        name=tool.name,
        description=inspect.getdoc(tool),
        input_schema=schema | {"additionalProperties": False} | ({"$defs": shapes} if shapes else {}),
        annotations=types.ToolAnnotations(read_only_hint=tool in READING, destructive_hint=tool not in READING),
    )
