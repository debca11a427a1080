"""Whatever a tool raises, and however its arguments are declared, the model gets a result."""

import asyncio
import dataclasses
import sys
import threading

import msgspec
import pytest
from mcp import Client, types
from mcp.server import Server
from pydantic import Field

from relay_actors import InvalidSchema, LimitExceeded
from relay_actors.llm import Conversation, ToolError, function_tool, mcp_tools
from tests.llm.support import STOP, Script, call, results, use


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def raising(error):
    def tool():
        raise error

    return tool


async def exits():
    sys.exit(2)


async def awaits_what_it_cancelled():
    task = asyncio.create_task(asyncio.Event().wait())
    task.cancel()
    await task


async def fails_in_a_group():
    async def fail():
        raise ToolError("Sold out")

    async with asyncio.TaskGroup() as group:
        group.create_task(fail())


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (raising(StopIteration()), "RuntimeError: the function raised StopIteration"),
        (raising(GeneratorExit()), "RuntimeError: the function raised GeneratorExit"),
        (raising(ValueError("r\udce9sum\udce9")), r"ValueError: r\udce9sum\udce9"),
        (raising(ToolError("x" * 10**6)), f"{'x' * 8000} [...] {'x' * 8000}"),
        (raising(Unprintable()), "Unprintable"),
        (exits, "SystemExit: 2"),
        (awaits_what_it_cancelled, "CancelledError"),
        (fails_in_a_group, "Sold out"),
    ],
    ids=range(8),
)
async def test_what_a_tool_raises_becomes_its_result(function, error):
    result, _, _ = await use([function_tool(function, name="tool")], "tool", {})
    assert result.error == error


async def test_plain_functions_do_not_wait_for_each_others_threads():
    everyone = threading.Barrier(40, timeout=20)

    def meet() -> int:
        return everyone.wait()

    script = Script([*(piece for index in range(40) for piece in call("meet", {}, index=index)), STOP])
    chat = Conversation(script, tools=[meet], on_unhandled="execute", parallel=True, max_steps=1)
    outcome = await chat.conversate("Go").join()
    assert {result.value for result in results(outcome.histories)} == set(range(40))


def refund(
    order: str = Field(description="Its id"),
    usd: int = Field(default=10, le=500),
    tags: list[str] = Field(default_factory=list),  # noqa: B008
):
    return [order, usd, tags]


async def test_a_default_that_is_a_field_is_checked_and_filled_in():
    filled, spec, _ = await use([refund], "refund", {"order": "a"})
    too_much, _, _ = await use([refund], "refund", {"order": "a", "usd": 9000})
    assert (filled.value, spec.parameters["required"]) == (["a", 10, []], ["order"])
    assert spec.parameters["properties"]["order"]["description"] == "Its id"
    assert "500" in too_much.error


class Point(msgspec.Struct):
    x: int


def test_what_would_run_wrongly_is_refused_when_it_is_defined():
    def generator():
        yield 1

    def with_a_dataclass_field(tags: list = dataclasses.field(default_factory=list)): ...  # noqa: B008

    def mixed(at: Point, usd: int = Field(default=10, le=500)): ...

    for function in (generator, with_a_dataclass_field, mixed):
        with pytest.raises((TypeError, InvalidSchema), match=function.__name__):
            function_tool(function)


def listing(page):
    """A client of a server whose `page(cursor)` gives its tools' names and the next cursor."""

    async def list_tools(ctx, params):
        names, cursor = page(params and params.cursor)
        patterns = {name: "(" if name == "broken" else "^[^]*$" for name in names}
        schemas = {name: {"type": "object", "properties": {"a": {"pattern": patterns[name]}}} for name in names}
        tools = [types.Tool(name=name, input_schema=schema) for name, schema in schemas.items()]
        return types.ListToolsResult(tools=tools, next_cursor=cursor)

    async def call_tool(ctx, params):
        content = [types.TextContent(text="Refused")]
        return types.CallToolResult(content=content, structured_content={"reason": "quota"}, is_error=True)

    return Client(Server("pages", on_list_tools=list_tools, on_call_tool=call_tool))


@pytest.mark.parametrize(
    "pages",
    [
        {None: (["a"], ""), "": (["b"], None)},
        {None: (["a", "b"], ""), "": (["a", "b"], "")},
        {None: (["a"], "1"), "1": (["b"], "2"), "2": ([], "1")},
    ],
)
async def test_an_mcp_servers_pages_are_each_read_once(pages):
    async with listing(pages.get) as client:
        assert [tool.name for tool in await mcp_tools(client)] == ["a", "b"]


async def test_an_mcp_listing_that_cannot_be_used_says_why():
    async with listing(lambda cursor: ([], str(int(cursor or 0) + 1))) as client:
        with pytest.raises(LimitExceeded, match="new cursor after 1000 pages"):
            await mcp_tools(client)
    async with listing(lambda cursor: (["a", "broken"], None)) as client:
        with pytest.raises(InvalidSchema, match="the MCP tool broken"):
            await mcp_tools(client)


async def test_an_mcp_error_has_its_structured_content():
    async with listing(lambda cursor: (["a"], None)) as client:
        result, _, _ = await use(await mcp_tools(client), "a", {})
    assert result.error == 'Refused\n{"reason":"quota"}'
