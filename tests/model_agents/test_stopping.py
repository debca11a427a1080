"""Stopping, steering and interrupting a chat's turns, and sub-agents in the background."""

import asyncio

import pytest

from relay_actors import App, Worker
from relay_actors.llm import agent_conversation, agent_tool, llm_agent
from relay_actors.testing import ScriptedModel, tool_call
from tests.model_agents.support import PATIENCE, activity, first_event

STOPPED = {"error": "the turn was stopped", "code": "stopped"}


def said(request):
    return [(each.role, each.text) for each in request.messages]


async def reply_to(agent, id):
    async with asyncio.timeout(PATIENCE):
        async for event in agent.events():
            if event.type == "message.replied" and event.message_id == id:
                return event.data
    raise AssertionError(f"{agent} exited without a reply: {await agent.wait_for_exit()}")


class Gate:
    """A tool that waits to be let through."""

    def __init__(self):
        self.entered, self.open, self.runs = asyncio.Event(), asyncio.Event(), 0

    async def work(self) -> str:
        self.runs += 1
        self.entered.set()
        await self.open.wait()
        return "worked"


async def test_a_stop_keeps_the_text_so_far_and_later_messages(app, relay, serve):
    model = ScriptedModel(["Once ", asyncio.Event(), "more"], "Second.")
    chat = llm_agent(app, "chat", chat=True, adapter=model)
    await serve()
    agent = await relay.spawn(chat)
    assert await agent.stop_turn() is False
    first = await agent.send("One")
    await first_event(agent, "text.delta")
    second = await agent.send("Two")

    assert await agent.stop_turn() is True
    assert (await reply_to(agent, first), await reply_to(agent, second)) == (STOPPED, "Second.")
    assert await agent.stop_turn() is False
    assert said(model.requests[1]) == [("user", "One"), ("assistant", "Once "), ("user", "Two")]
    assert [data["text"] for _, data in await activity(agent, "text.completed")] == ["Once ", "Second."]


async def test_a_stop_with_no_worker_is_for_the_oldest_message_alone(app, relay, serve):
    model = ScriptedModel("Second.")
    agent = await relay.spawn(llm_agent(app, "chat", chat=True, adapter=model))
    assert await agent.stop_turn() is False
    first, second = await agent.send("One"), await agent.send("Two")
    assert (await agent.stop_turn(), await agent.stop_turn()) == (True, True)
    await serve()

    assert (await reply_to(agent, first), await reply_to(agent, second)) == (STOPPED, "Second.")
    assert [said(each) for each in model.requests] == [[("user", "One"), ("user", "Two")]]


async def test_a_stop_gives_every_call_a_result_and_a_retry_runs_none_again(app, relay, serve):
    gate = Gate()

    async def pay() -> str:
        raise AssertionError("it was not approved")

    model = ScriptedModel([tool_call("work"), tool_call("pay")], otherwise="Fine.")
    chat = llm_agent(app, "chat", chat=True, adapter=model, tools=[gate.work, pay], approve=["pay"], parallel=True)
    await serve()
    agent = await relay.spawn(chat)
    first = await agent.send("One")
    await first_event(agent, "question.asked")
    await gate.entered.wait()
    await agent.stop_turn()

    assert await reply_to(agent, first) == STOPPED
    assert await relay.questions() == []
    assert await agent.request("Two", PATIENCE) == "Fine."
    _, calls, results, _ = model.requests[1].messages
    assert [each.call_id for each in results.content if each.error] == [each.id for each in calls.calls]
    await agent.release()
    assert await (await relay.retry(agent.name)).request("Three", PATIENCE) == "Fine."
    assert (gate.runs, len(model.requests), model.requests[2].messages[:4]) == (1, 3, model.requests[1].messages)


async def test_a_stop_releases_the_child_that_the_turn_waits_for_and_other_agents_take_no_notice(app, relay, serve):
    @app.agent("helper")
    async def helper(ctx) -> str:
        return (await ctx.receive()).data

    @app.agent("supervisor")
    async def supervisor(ctx, name: str) -> bool:
        return await (await ctx.attach(name)).stop_turn()

    chat = llm_agent(app, "chat", chat=True, adapter=ScriptedModel(tool_call("helper")), tools=[helper])
    await serve()
    agent = await relay.spawn(chat)
    first = await agent.send("One")
    child = await relay.attach((await first_event(agent, "subagent.started")).data["agent"])
    await child.wait_for_idle(PATIENCE)
    assert await child.stop_turn() is False

    assert await (await relay.spawn(supervisor, agent.name)).result(PATIENCE) is True
    assert await reply_to(agent, first) == STOPPED
    assert (await child.wait_for_exit(PATIENCE)).cause == "released"


async def test_steering_messages_join_before_the_next_request_and_a_late_one_begins_the_next_turn(app, relay, serve):
    gate, late = Gate(), asyncio.Event()
    model = ScriptedModel(tool_call("work"), ["All ", late, "three."], "Late.")
    chat = llm_agent(app, "chat", chat=True, busy="steer", adapter=model, tools=[gate.work], input=str)
    await serve()
    agent = await relay.spawn(chat)
    ids = [await agent.send("One")]
    await gate.entered.wait()
    ids += [await agent.send(each) for each in ("Two", 404, "Three")]
    gate.open.set()
    await first_event(agent, "text.delta")
    ids.append(await agent.send("Four"))
    late.set()

    one, two, bad, three, four = [await reply_to(agent, id) for id in ids]
    assert (one, two, three, four, bad["code"]) == (*["All three."] * 3, "Late.", "invalid_payload")
    assert said(model.requests[1])[2:] == [("tool", ""), ("user", "Two"), ("user", "Three")]
    assert said(model.requests[2])[5:] == [("assistant", "All three."), ("user", "Four")]


async def test_an_interrupting_message_stops_the_turn_and_begins_the_next(app, relay, serve):
    model = ScriptedModel(["Once ", asyncio.Event()], "Second.")
    chat = llm_agent(app, "chat", chat=True, busy="interrupt", adapter=model)
    await serve()
    agent = await relay.spawn(chat)
    first = await agent.send("One")
    await first_event(agent, "text.delta")

    assert await agent.request("Two", PATIENCE) == "Second."
    assert await reply_to(agent, first) == STOPPED
    assert said(model.requests[1]) == [("user", "One"), ("assistant", "Once "), ("user", "Two")]


async def test_a_deploy_may_change_busy_under_a_running_chat(app, relay, serve):
    model, earlier = ScriptedModel(otherwise="Fine."), App()
    llm_agent(earlier, "chat", chat=True, adapter=model)
    async with Worker(earlier, relay):
        agent = await relay.spawn("chat")
        for text in ("One", "Two"):
            await agent.request(text, PATIENCE)
    llm_agent(app, "chat", chat=True, busy="steer", adapter=model)
    await serve()

    assert await agent.request("Three", PATIENCE) == "Fine."
    assert [text for _, text in said(model.requests[-1])] == ["One", "Fine.", "Two", "Fine.", "Three"]


async def test_a_background_childs_result_gets_a_turn_after_a_stop_and_a_continuation(app, relay, serve):
    @app.agent("digger")
    async def digger(ctx) -> str:
        return (await ctx.receive()).data

    model = ScriptedModel(tool_call("digger"), ["On it", asyncio.Event()], otherwise="Fine.")
    chat = llm_agent(app, "chat", chat=True, adapter=model, tools=[agent_tool(digger, background=True)])
    await serve()
    agent = await relay.spawn(chat)
    await agent.send("Dig")
    await first_event(agent, "text.delta")
    await agent.stop_turn()
    name = model.requests[1].messages[-1].content[0].value["agent"]
    for _ in range(15):
        await agent.send("More")
    await first_event(agent, "agent.continued")
    await relay.send(name, "gold")

    assert (await first_event(agent, "turn.ended")).data["reply"] == "Fine."
    assert said(model.requests[-1])[-1] == ("user", f"The background agent {name} has finished. Its result:\ngold")


async def test_a_takeover_starts_no_second_background_child(app, relay, serve):
    @app.agent("digger")
    async def digger(ctx) -> None:
        await ctx.receive()

    is_taken_over = asyncio.Event()
    model = ScriptedModel(tool_call("digger"), otherwise=["On it", is_taken_over])
    chat = llm_agent(app, "chat", chat=True, adapter=model, tools=[agent_tool(digger, background=True)])
    async with Worker(app, relay, drain=0):
        agent = await relay.spawn(chat)
        id = await agent.send("Dig")
        await first_event(agent, "text.delta")
    is_taken_over.set()
    await serve()

    assert (await reply_to(agent, id), len(await relay.agents(kind="digger"))) == ("On it", 1)


async def test_a_background_tool_outside_a_chat_is_refused(app, relay, serve):
    digger = llm_agent(app, "digger", adapter=ScriptedModel())
    tools, model = [agent_tool(digger, background=True)], ScriptedModel(tool_call("digger"), "No.")
    with pytest.raises(ValueError, match="'digger' needs chat=True"):
        llm_agent(app, "once", adapter=model, tools=tools)

    @app.agent("own")
    async def own(ctx) -> None:
        await (await agent_conversation(ctx, model, tools=tools)).conversate("Dig").join()

    await serve()
    await (await relay.spawn(own)).wait_for_exit(PATIENCE)
    assert model.requests[1].messages[-1].content[0].error == "only a chat can run an agent in the background"


@pytest.mark.parametrize(("options", "said"), [({"busy": "drop", "chat": True}, "one of"), ({"busy": "steer"}, "chat")])
def test_busy_is_checked_when_the_kind_is_defined(app, options, said):
    with pytest.raises(ValueError, match=said):
        llm_agent(app, "chat", adapter=ScriptedModel(), **options)
