import datetime
import functools
import threading
from typing import Annotated

import pydantic
import pytest

from relay_actors.llm import Tool, ToolError, function_tool, mcp_tools, method_tools
from tests.llm.support import use


class Lead(pydantic.BaseModel):
    company: str
    since: datetime.date


async def test_a_function_gets_typed_arguments_and_gives_json():
    def renew(lead: Lead, years: Annotated[int, pydantic.Field(description="How long", le=5)] = 1, *rest) -> Lead:
        """Renew a contract."""
        assert threading.current_thread() is not threading.main_thread()
        return Lead(company=lead.company, since=lead.since.replace(year=lead.since.year + years))

    result, spec, _ = await use([renew], "renew", {"lead": {"company": "Acme", "since": "2024-01-05"}})
    assert result.value == {"company": "Acme", "since": "2025-01-05"}
    assert (spec.description, spec.parameters["required"]) == ("Renew a contract.", ["lead"])
    assert spec.parameters["properties"]["years"] == {"type": "integer", "description": "How long", "maximum": 5}


async def test_a_misspelled_argument_is_an_error(lookup, ran):
    result, _, _ = await use([lookup], "lookup", {"company": "Acme", "limt": 5})
    assert '"limt": 5  // ERROR' in result.error
    assert ran == []


async def test_an_async_generator_reports_progress():
    async def crawl(pages: int):
        for page in range(pages):
            yield {"page": page}
        yield "done"

    result, _, progress = await use([crawl], "crawl", {"pages": 2})
    assert (progress, result.value) == ([{"page": 0}, {"page": 1}], "done")


@pytest.mark.parametrize(
    ("outcome", "error"),
    [(KeyError("acme"), "KeyError: 'acme'"), (ToolError("Try later"), "Try later"), (object(), "the tool ran, but")],
)
async def test_a_failure_is_a_result(outcome, error):
    async def fragile():
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    result, _, _ = await use([fragile], "fragile", {})
    assert not result.success
    assert result.error.startswith(error)


async def test_what_a_partial_binds_is_hidden_from_the_model():
    async def orders(user: str, status: str):
        return f"{status} orders of {user}"

    result, spec, _ = await use([functools.partial(orders, user="u1")], "orders", {"status": "open"})
    assert (result.value, list(spec.parameters["properties"])) == ("open orders of u1", ["status"])


async def test_an_objects_public_methods_are_tools():
    class Account:
        balance = 0

        def deposit(self, amount: int) -> int:
            self.balance += amount
            return self.balance

        async def close(self): ...

        def _audit(self): ...

        @property
        def costly(self):
            raise AssertionError

    account = Account()
    tools = method_tools(account, prefix="bank.")
    await use(tools, "bank_deposit", {"amount": "5"})
    assert ([tool.name for tool in tools], account.balance) == (["bank_close", "bank_deposit"], 5)


def test_a_positional_only_parameter_is_refused():
    with pytest.raises(TypeError, match="positional-only"):
        function_tool(lambda x, /: x)


async def test_tools_from_an_mcp_server():
    from mcp import Client
    from mcp.server import MCPServer
    from mcp.server.mcpserver import Context, exceptions

    server = MCPServer("sums")

    @server.tool()
    async def divide(a: int, b: int, ctx: Context) -> float:
        """Divide a by b."""
        if b == 0:
            raise exceptions.ToolError("b must not be zero")
        await ctx.report_progress(1, 2, "half")
        return a / b

    @server.tool(structured_output=False)
    def greet():
        return "hello"

    async with Client(server) as client:
        tools = await mcp_tools(client, prefix="sums_")
        result, spec, progress = await use(tools, "sums_divide", {"a": "6", "b": 4})
        failure, _, _ = await use(tools, "sums_divide", {"a": 1, "b": 0})
        greeting, _, _ = await use(tools, "sums_greet", {})
    assert (result.value, spec.description, greeting.value) == ({"result": 1.5}, "Divide a by b.", "hello")
    assert progress == [{"progress": 1, "total": 2, "message": "half"}]
    assert "b must not be zero" in failure.error


async def test_mcp_tools_whose_names_would_clash_each_reach_their_own():
    from mcp import Client
    from mcp.server import MCPServer

    server = MCPServer("files")
    server.tool("file.read")(lambda: "dot")
    server.tool("file_read")(lambda: "underscore")
    async with Client(server) as client:
        tools = await mcp_tools(client)
        assert [(await use(tools, tool.name, {}))[0].value for tool in tools] == ["dot", "underscore"]


@pytest.mark.parametrize(
    ("input", "arguments"),
    [
        (Lead, {"company": "Acme", "since": "2024-01-05", "until": "2025-01-05"}),
        (list[Lead], {"value": [{"company": "Acme", "since": "2024-01-05", "until": "2025-01-05"}]}),
        (list[Lead], {"value": [], "until": "2025-01-05"}),
    ],
)
async def test_a_key_that_the_input_lacks_goes_back_to_the_model(input, arguments, ran):
    async def run(given, progress):
        ran.append(given)

    result, spec, _ = await use([Tool("renew", run, input=input)], "renew", arguments)
    assert '"until": "2025-01-05"  // ERROR' in result.error
    assert (ran, spec.parameters["additionalProperties"]) == ([], False)
