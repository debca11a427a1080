import pytest
from pydantic import BaseModel

from relay_actors.llm import Message, ModelError, Text, llm_agent
from relay_actors.llm.adapters import Opaque
from tests.llm.support import Script, calls, say
from tests.model_agents.support import PATIENCE, activity


def count(request):
    return say(f"{len(request.messages)} so far")


async def test_a_chat_keeps_its_history_through_continue_as_new(app, relay, serve):
    async def lookup():
        return {"staff": 12}

    script = Script([Opaque("anthropic", {"signature": "x"}), *calls("lookup", {})], *[count] * 17)
    chat = llm_agent(app, "chat", chat=True, adapter=script, tools=[lookup])
    await serve()
    agent = await relay.spawn(chat)
    for turn in range(16):
        await agent.send(f"Message {turn}")

    assert await agent.request("And now?", PATIENCE) == "35 so far"
    assert script.requests[-1].messages[:-2] == script.requests[-2].messages
    assert "agent.continued" in [event.type async for event in agent.events(follow=False)]
    assert len({data["id"] for _, data in await activity(agent, "text.completed")}) == 17


@pytest.mark.parametrize("backend", ["one-shard"], indirect=True)
@pytest.mark.parametrize("worker_options", [{}], ids=["live"])
async def test_the_log_of_100_turns_is_at_most_12_times_that_of_10(app, relay, serve):
    chat = llm_agent(app, "chat", chat=True, adapter=Script(*[say("word " * 40)] * 100))
    await serve()
    agent, sizes = await relay.spawn(chat), {}
    for turn in range(1, 101):
        await agent.request("Hello there. " * 10, PATIENCE)
        if turn in (10, 100):
            events = [event async for event in agent.events(follow=False)]
            sizes[turn] = sum(len(event.to_json()) for event in events)
    assert sizes[100] <= 12 * sizes[10]
    assert sum(event.type == "agent.continued" for event in events) == 3


async def test_a_chat_outlives_a_bad_message_and_forgets_one_that_the_provider_refuses(app, relay, serve):
    script = Script([ModelError("too long", 400)], say("Hello again"))
    chat = llm_agent(app, "chat", chat=True, adapter=script, input=str)
    await serve()
    agent = await relay.spawn(chat, [Message("user", (Text("Hi"),)), Message("assistant", (Text("Hello"),))])

    assert (await agent.request(12, PATIENCE))["code"] == "invalid_payload"
    refused = await agent.request("A huge message", PATIENCE)
    assert (refused["code"], "too long" in refused["error"]) == ("model_error", True)
    assert await agent.request("Hi again", PATIENCE) == "Hello again"
    assert [message.text for message in script.requests[1].messages] == ["Hi", "Hello", "Hi again"]


async def test_a_chats_replies_can_be_typed(app, relay, serve):
    class Mood(BaseModel):
        happy: bool

    chat = llm_agent(app, "chat", chat=True, adapter=Script(calls("final_answer", {"happy": "true"})), result=Mood)
    await serve()
    assert await (await relay.spawn(chat)).request("Yay", PATIENCE) == {"happy": True}


async def test_a_chat_does_not_answer_another_agents_reply(app, relay, serve):
    script = Script(count, count)
    chat = llm_agent(app, "chat", chat=True, adapter=script)

    @app.agent("polite")
    async def polite(ctx) -> None:
        await ctx.send("listener", "Hello")
        await ctx.reply(await ctx.receive(), "Thanks")
        await ctx.submit_result(await (await ctx.attach("listener")).request("Still there?"))

    await serve()
    await relay.spawn(chat, name="listener")
    await (await relay.spawn(polite)).result(PATIENCE)
    assert [request.messages[-1].text for request in script.requests] == ["Hello", "Still there?"]
