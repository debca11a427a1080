"""What is particular to LangGraph."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy, Send, interrupt

from relay_actors import AgentExited, Budget, InvalidInput
from relay_actors.integrations.langgraph import durable_agent, spawn_in_background
from tests.agents.support import logged
from tests.frameworks.provider import USAGE, script
from tests.frameworks.tools import add, look
from tests.frameworks.with_langgraph import build, model, text_of
from tests.model_agents.support import PATIENCE, activity, first_event


class Trail(TypedDict):
    seen: Annotated[list, operator.add]


@pytest.fixture
def start(app, relay, serve):
    async def start(graph, input, **options):
        kind = durable_agent(app, "graph", graph)
        await serve()
        return await relay.spawn(kind, input, **options)

    return start


async def questions_of(agent):
    async for event in agent.events():
        if event.type == "question.asked":
            yield event


def one_node(node, state=MessagesState, **options):
    return StateGraph(state).add_node("only", node, **options).add_edge(START, "only").compile()


async def test_a_graph_of_plain_functions_with_a_tool_node(start, provider, effects):
    bound = model(provider.url).bind_tools([look, add])
    graph = StateGraph(MessagesState).add_node("think", lambda state: {"messages": [bound.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([look, add])).add_edge(START, "think").add_edge("tools", "think")
    graph.add_conditional_edges("think", tools_condition)
    agent = await start(graph.compile(), script([("look", {"city": "Oslo"}), ("add", {"a": 1, "b": 2})], "Done"))

    assert text_of(await agent.result(PATIENCE)) == "Done"
    steps = [event.name async for event in agent.events() if event.type == "step.completed"]
    assert sorted(steps) == ["think", "think", "tool:add", "tool:look"]
    assert (len(provider.requests), effects.values("began"), effects.values("added")) == (2, ["Oslo"], [[1, 2]])
    assert [data["delta"] for _, data in await activity(agent, "text.delta")] == ["Done"]
    assert (await agent.status()).usage.tokens == 2 * sum(USAGE)


async def test_subgraphs_fan_out_routers_and_a_jump_to_the_parent(start, effects):
    def visit(name, **extra):
        def node(state):
            effects.record("ran", name)
            state["seen"].append("changed in place")
            return Command(update={"seen": [name]}, **extra)

        return node

    def fan_out(state):
        effects.record("ran", "router")
        return [Send("item", {"n": n}) for n in (1, 2)]

    inner = StateGraph(Trail).add_node("a", visit("a")).add_node("b", visit("b", graph=Command.PARENT, goto="last"))
    inner.add_edge(START, "a").add_edge("a", "b")
    graph = StateGraph(Trail).add_node("item", lambda state: {"seen": [state["n"]]}).add_node("last", visit("last"))
    graph.add_node("inner", inner.compile()).add_conditional_edges(START, fan_out).add_edge("item", "inner")
    agent = await start(graph.compile(), {"seen": []})

    assert await agent.result(PATIENCE) == {"seen": [1, 2, "b", "last"]}
    assert effects.values("ran") == ["router", "a", "b", "last"]


async def test_interrupts_and_breakpoints_are_questions(start, relay):
    def form(state):
        return {"seen": [interrupt("Your name?"), interrupt({"question": "Your age?"}, response_schema=int)]}

    graph = StateGraph(Trail).add_node("form", one_node(form, Trail)).add_edge(START, "form")
    agent = await start(graph.compile(InMemorySaver(), interrupt_before=["form"]), {"seen": []})
    answers = {"Run form?": True, "Your name?": "Acme", "Your age?": 7}
    async for asked in questions_of(agent):
        with pytest.raises(InvalidInput):
            await relay.answer(asked.question_id, None)
        await relay.answer(asked.question_id, answers.pop(asked.question))

    assert (await agent.result(PATIENCE), answers) == ({"seen": ["Acme", 7]}, {})


async def test_a_retry_policy_sees_the_nodes_own_error(start):
    class Busy(Exception):
        pass

    errors = [Busy(), Busy()]

    async def flaky(state):
        if errors:
            raise errors.pop()
        return {"seen": ["at last"]}

    policy = RetryPolicy(retry_on=Busy, initial_interval=0.001, jitter=False)
    agent = await start(one_node(flaky, Trail, retry_policy=policy, timeout=60), {"seen": []})

    assert await agent.result(PATIENCE) == {"seen": ["at last"]}


async def test_a_message_can_be_removed_by_an_id_that_the_graph_gave_it(start):
    graph = StateGraph(MessagesState).add_node("say", lambda state: {"messages": [("ai", "One"), ("ai", "Two")]})
    graph.add_node("trim", lambda state: {"messages": [RemoveMessage(each.id) for each in state["messages"][:-1]]})
    agent = await start(graph.add_edge(START, "say").add_edge("say", "trim").compile(), "Hi")

    assert [message["content"] for message in (await agent.result(PATIENCE))["messages"]] == ["Two"]


async def test_a_node_that_returns_the_whole_list_records_only_what_it_added(start):
    class Notes(TypedDict):
        notes: list

    graph = StateGraph(Notes).add_node("note", lambda state: {"notes": [*state["notes"], "x" * 1000]})
    graph.add_edge(START, "note").add_conditional_edges("note", lambda s: "note" if len(s["notes"]) < 5 else "__end__")
    agent = await start(graph.compile(), {"notes": []})

    assert await agent.result(PATIENCE) == {"notes": ["x" * 1000] * 5}
    assert max([len(str(each.value)) async for each in agent.events() if each.type == "step.completed"]) < 2000


async def test_a_blocking_request_in_an_async_node_is_counted(start):
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    reply = AIMessage("Hi", usage_metadata={"input_tokens": 5, "output_tokens": 2, "total_tokens": 7})
    fake = GenericFakeChatModel(messages=iter([reply]), disable_streaming=True)

    async def blocking(state):
        return {"messages": [fake.invoke(state["messages"])]}

    agent = await start(one_node(blocking), "Hello", budget=Budget(tokens=10**6))

    assert text_of(await agent.result(PATIENCE)) == "Hi"
    assert (await agent.status()).usage.tokens == 7


async def test_a_plain_node_sends_nothing_that_a_budget_refuses(start, provider):
    graph = one_node(lambda state: {"messages": [model(provider.url, "home-made").invoke(state["messages"])]})
    agent = await start(graph, script("Hi"), budget=Budget(usd=1))

    with pytest.raises(AgentExited, match="no known price"):
        await agent.result(PATIENCE)
    assert not provider.requests


async def test_a_budget_refuses_a_stream_that_reports_no_usage(start, provider):
    async def think(state):
        return {"messages": [await model(provider.url, stream_usage=False).ainvoke(state["messages"])]}

    agent = await start(one_node(think), script("Hi"), budget=Budget(tokens=10**6))

    with pytest.raises(AgentExited, match="give the model stream_usage=True"):
        await agent.result(PATIENCE)


async def test_the_result_has_only_what_the_outputs_schema_has(start):
    class Private(Trail):
        secret: str

    graph = StateGraph(Private, output_schema=Trail).add_node("only", lambda state: {"seen": [1], "secret": "kept"})
    agent = await start(graph.add_edge(START, "only").compile(), {"seen": []})

    assert await agent.result(PATIENCE) == {"seen": [1]}


async def test_a_chat_keeps_its_whole_state_as_a_checkpointer_does(app, relay, serve):
    class Input(MessagesState):
        seen: Annotated[list, operator.add]

    class State(Input):
        turns: int

    def count(state: State):
        turns = state.get("turns", 0) + 1
        return {"turns": turns, "messages": [("ai", f"{turns} {state['seen']}")]}

    def prompt(text):
        return {"messages": [("user", text)], "seen": [text]}

    builder = StateGraph(State, input_schema=Input).add_node("inner", one_node(lambda state: None, MessagesState))
    builder.add_node(count).add_edge(START, "inner").add_edge("inner", "count")
    kind = durable_agent(app, "chat", builder.compile(), chat=True, prompt=prompt)
    await serve()
    chat, plain = await relay.spawn(kind), builder.compile(InMemorySaver())

    for text in "abc":
        state = await plain.ainvoke(prompt(text), {"configurable": {"thread_id": "one"}})
        assert await chat.request(text, PATIENCE) == state["messages"][-1].text
    assert state["messages"][-1].text == "3 ['a', 'b', 'c']"


async def test_a_review_that_a_tool_itself_asks_for_is_no_dropped_approval(app, relay, serve, provider):
    async def wire(amount: int) -> str:
        """Wire money."""
        reviews = [{"allowed_decisions": ["approve", "reject"]}]
        calls = [{"name": "wire", "args": {"amount": amount}}]
        return interrupt({"action_requests": calls, "review_configs": reviews})["decisions"][0]["type"]

    helper = durable_agent(app, "helper", build(provider.url, more=[wire]))
    await serve()
    agent = await relay.spawn(helper, script([("wire", {"amount": 9})], "Sent"))
    await relay.answer((await first_event(agent, "question.asked")).question_id, True)

    await agent.result(PATIENCE)
    assert provider.sent()[-1] == ("tool", "approve")


async def test_a_tool_that_runs_again_after_an_interrupt_finds_its_background_children(app, relay, serve, provider):
    started = []

    @app.agent("digger")
    async def digger(ctx) -> str:
        return "gold"

    async def dig() -> str:
        """Dig."""
        started.append([(await spawn_in_background(digger))["agent"] for _ in range(2)])
        return interrupt("Deeper?")

    helper = durable_agent(app, "helper", build(provider.url, more=[dig]), chat=True)
    await serve()
    agent = await relay.spawn(helper)
    await agent.send(script([("dig", {})], "Begun"))
    asked = await first_event(agent, "question.asked")
    await (await relay.attach(started[0][0])).result(PATIENCE)
    await relay.answer(asked.question_id, "Yes")

    assert (await logged(agent, "turn.started", 2)).data["message"].endswith("gold")
    assert (started[1], len(await relay.agents(kind="digger"))) == (started[0], 2)
