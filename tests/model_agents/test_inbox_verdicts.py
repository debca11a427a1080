"""A chat refuses a message with an unknown key, but one that its log shows as taken stays taken."""

import pytest
from pydantic import BaseModel

from relay_actors import App, Worker
from relay_actors.llm import agent_conversation, llm_agent
from relay_actors.testing import ScriptedModel
from tests.model_agents.support import PATIENCE


class Note(BaseModel):
    text: str


@pytest.mark.parametrize("retried", [False, True])
async def test_a_message_that_was_taken_with_a_spare_key_keeps_its_turn(app, relay, serve, retried):
    model, earlier = ScriptedModel("First.", "Second."), App()

    @earlier.agent("chat")
    async def lax_chat(ctx, history) -> None:
        chat = await agent_conversation(ctx, model)
        while True:
            message = await ctx.receive()
            await ctx.reply(message, (await chat.conversate("one").join()).text)

    async with Worker(earlier, relay):
        agent = await relay.spawn(lax_chat, None, name="c")
        assert await agent.request({"text": "one", "spare": 1}, PATIENCE) == "First."
    if retried:
        await agent.release()
        agent = await relay.retry("c")
    llm_agent(app, "chat", adapter=model, chat=True, input=Note, prompt=lambda note: note.text)
    await serve()

    assert (await agent.request({"text": "two", "spare": 1}, PATIENCE))["error"] == "$.spare is not a known field"
    assert await agent.request({"text": "three"}, PATIENCE) == "Second."
    assert [message.text for message in model.requests[1].messages] == ["one", "First.", "three"]
