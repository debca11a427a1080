"""Failures that would only happen again, and that an agent therefore does not retry."""

import sys

from relay_actors.llm import AnthropicMessages, llm_agent
from relay_actors.testing import ScriptedModel, tool_call
from tests.llm.support import Server, anthropic_stream
from tests.model_agents.support import PATIENCE


async def test_a_full_context_window_is_paid_for_once(app, relay, serve):
    async with Server() as server, AnthropicMessages("m", base_url=server.url, api_key="made-up") as claude:
        server.answer = lambda body: anthropic_stream("So", stop="model_context_window_exceeded")
        agent = await relay.spawn(llm_agent(app, "reader", adapter=claude), "Read")
        await serve()
        assert "model_context_window_exceeded" in (await agent.wait_for_exit(PATIENCE)).error
    assert (len(server.requests), (await agent.status()).usage.tokens) == (1, 130)


async def test_a_tool_that_exits_runs_once_and_the_model_is_told(app, relay, serve):
    runs = []

    def lint() -> None:
        runs.append(1)
        sys.exit(2)

    model = ScriptedModel(tool_call("lint"), "It failed")
    agent = await relay.spawn(llm_agent(app, "linter", adapter=model, tools=[lint]), "Go")
    await serve()
    assert await agent.result(PATIENCE) == "It failed"
    assert (runs, model.requests[1].messages[-1].content[0].error) == ([1], "SystemExit: 2")
