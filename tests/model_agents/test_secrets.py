"""An HTTP client quotes a header that it cannot send, such as a key that was read from a file with its line break."""

import asyncio

import pytest

from relay_actors.llm import OpenAIChat, llm_agent, openapi_tools
from relay_actors.testing import ScriptedModel, tool_call
from tests.model_agents.support import PATIENCE


@pytest.fixture
async def url():
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def whole_log(relay, kind):
    agent = await relay.spawn(kind, "Go.")
    await agent.wait_for_exit(PATIENCE)
    return str([event.to_json() async for event in agent.events(follow=False)])


async def test_a_models_key_stays_out_of_the_log(app, relay, serve, url):
    async with OpenAIChat("m", base_url=url, api_key="sk-hidden\n", max_retries=0) as model:
        kind = llm_agent(app, "asker", adapter=model, attempts=1)
        await serve()
        log = await whole_log(relay, kind)
    assert "model.failed" in log
    assert "sk-hidden" not in log


async def test_a_tools_header_stays_out_of_the_log(app, relay, serve, url):
    document = {"openapi": "3.1.0", "paths": {"/pets": {"get": {"operationId": "pets"}}}}
    tools = openapi_tools(document, base_url=url, headers={"Authorization": "sk-hidden\n"})
    kind = llm_agent(app, "asker", adapter=ScriptedModel(tool_call("pets"), "Done."), tools=tools)
    await serve()
    log = await whole_log(relay, kind)
    assert "a header has a line break" in log
    assert "sk-hidden" not in log
