import asyncio
from contextlib import asynccontextmanager

import pytest
from pydantic import BaseModel, Field, field_validator

from relay_actors import AgentExited, App, Budget, Usage
from relay_actors.llm import ModelError, Text, agent_conversation, llm_agent
from relay_actors.llm.adapters import Reasoning
from tests.llm.support import HANG, LENGTH, STOP, Script, call, calls, say
from tests.model_agents.support import PATIENCE, activity, first_event, shown_text


class Lead(BaseModel):
    company: str


class Score(BaseModel):
    score: int = Field(le=100)

    @field_validator("score")
    @classmethod
    def is_round(cls, score):
        assert score % 10 == 0, "must be round"
        return score


async def test_a_typed_agent_runs_its_tools_and_logs_each_start_with_its_end(app, relay, serve):
    async def lookup(company: str):
        yield "searching"
        yield {"staff": 12}

    script = Script(
        [Reasoning("Hm."), Text("Looking."), *calls("lookup", {"company": "Acme"})],
        calls("final_answer", {"score": 80}),
    )
    scorer = llm_agent(app, "scorer", adapter=script, system="Score.", tools=[lookup], input=Lead, result=Score)
    await serve()
    agent = await relay.spawn(scorer, Lead(company="Acme"))

    assert await agent.result(PATIENCE) == Score(score=80)
    assert (script.requests[0].system, script.requests[0].messages[0].text) == ("Score.", '{"company":"Acme"}')
    assert script.requests[1].messages[-1].content[0].value == {"staff": 12}
    events = await activity(agent)
    request, thought, text, tool, last = dict.fromkeys(data["id"] for _, data in events)
    usage = {"input_tokens": 10, "output_tokens": 5, "usd": 0}
    usage |= {"cached_tokens": 0, "cache_write_tokens": 0, "reasoning_tokens": 0}
    assert events == [
        ("model.requested", {"id": request, "model": "script", "source": "answer"}),
        ("reasoning.delta", {"id": thought, "delta": "Hm.", "request": request}),
        ("text.delta", {"id": text, "delta": "Looking.", "request": request}),
        ("model.completed", {"id": request, "model": "script", "finish": "stop", "usage": usage}),
        ("text.completed", {"id": text, "text": "Looking.", "purpose": "answer"}),
        ("tool.called", {"id": tool, "name": "lookup", "arguments": {"company": "Acme"}}),
        ("tool.progress", {"id": tool, "name": "lookup", "value": "searching"}),
        ("tool.completed", {"id": tool, "name": "lookup", "value": {"staff": 12}, "error": None}),
        ("model.requested", {"id": last, "model": "script", "source": "describe"}),
        ("model.completed", {"id": last, "model": "script", "finish": "stop", "usage": usage}),
    ]
    assert (await agent.status()).usage == Usage(input_tokens=20, output_tokens=10)


async def test_text_reaches_the_log_while_the_reply_is_open_and_in_few_pieces(app, relay, serve):
    go_on, words = asyncio.Event(), [f"{n} " for n in range(500)]
    writer = llm_agent(app, "writer", adapter=Script([Text("First. "), go_on, *say(*words)]))
    await serve()
    agent = await relay.spawn(writer, "Count")

    assert (await first_event(agent, "text.delta")).data["delta"] == "First. "
    go_on.set()
    text = await agent.result(PATIENCE)
    deltas = await activity(agent, "text.delta")
    assert text == shown_text(deltas) == "First. " + "".join(words)
    assert len(deltas) < len(words) / 5


async def test_corrections_and_continuations_are_recorded_requests(app, relay, serve):
    script = Script(
        [*call("final_answer", '{"score": "' + "x" * 100), HANG],  # Hung up on, or the test would never end.
        calls("final_answer", '{"score": 7', finish=LENGTH),
        say('{"score": 70}'),
    )
    scorer = llm_agent(app, "scorer", adapter=script, result=Score, patience=10)
    await serve()
    agent = await relay.spawn(scorer, "Acme")

    assert await agent.result(PATIENCE) == Score(score=70)
    sources = [data["source"] for _, data in await activity(agent, "model.requested")]
    assert sources == ["answer", "feedback", "continuation"]


async def test_continued_prose_streams_as_one_text(app, relay, serve):
    script = Script(say("One, two,", finish=LENGTH), say("One, two, three,", finish=LENGTH), say("One, two, three, 4."))
    writer = llm_agent(app, "writer", adapter=script)
    await serve()
    agent = await relay.spawn(writer, "Count")

    text, events = await agent.result(PATIENCE), await activity(agent, "text")
    assert text == shown_text(events) == "One, two, three, 4."
    assert len({data["id"] for _, data in events}) == 1


async def test_text_that_is_taken_for_the_result_still_gets_its_end(app, relay, serve):
    scorer = llm_agent(app, "scorer", adapter=Script(say('{"score": 10}')), result=Score)
    await serve()
    agent = await relay.spawn(scorer, "Acme")

    assert await agent.result(PATIENCE) == Score(score=10)
    assert [type for type, _ in await activity(agent, "text")] == ["text.delta", "text.completed"]


async def test_a_broken_stream_is_superseded_by_the_next_attempt_and_both_are_counted(app, relay, serve):
    writer = llm_agent(app, "writer", adapter=Script([Text("Wro"), ModelError("reset")], say("Right")))
    await serve()
    agent = await relay.spawn(writer, "Go")

    assert await agent.result(PATIENCE) == "Right"
    events = await activity(agent)
    assert [data["delta"] for type, data in events if type == "text.delta"] == ["Wro", "Right"]
    assert shown_text(events) == "Right"
    assert (await agent.status()).usage.tokens == 30


async def test_a_retry_after_a_refused_request_repeats_no_request_and_no_call(app, relay, serve):
    ran = []

    @app.action("pay")
    async def pay(ctx, amount: int) -> None:
        ran.append(amount)
        raise RuntimeError("the bank is closed")

    async def note():
        ran.append("note")

    both = [*call("pay", {"value": 5}), *call("note", {}, index=1), STOP]
    script = Script(both, [ModelError("bad key", 401)], say("Not paid"))
    clerk = llm_agent(app, "clerk", adapter=script, tools=[pay, note])
    await serve()
    agent = await relay.spawn(clerk, "Pay", name="clerk-1")
    with pytest.raises(AgentExited, match="bad key"):
        await agent.result(PATIENCE)
    assert (await activity(agent, "model.failed"))[0][1]["status"] == 401

    assert await (await relay.retry("clerk-1")).result(PATIENCE) == "Not paid"
    assert ran == [5, "note"]
    assert script.requests[2] == script.requests[1]


async def test_an_agent_past_its_budget_asks_for_nothing_more(app, relay, serve):
    async def again():
        return "more"

    script = Script(*[calls("again", {})] * 5)
    looper = llm_agent(app, "looper", adapter=script, tools=[again], price=lambda usage: 0.25)
    await serve()
    agent = await relay.spawn(looper, "Go", budget=Budget(usd=0.3))

    assert (await agent.wait_for_exit(PATIENCE)).cause == "budget"
    assert len(script.requests) == 2


async def test_a_turn_that_ends_without_an_answer_fails_the_agent(app, relay, serve):
    async def again():
        return "more"

    looper = llm_agent(app, "looper", adapter=Script(calls("again", {})), tools=[again], max_steps=1)
    await serve()
    with pytest.raises(AgentExited, match="step_limit"):
        await (await relay.spawn(looper, "Go")).result(PATIENCE)


async def test_a_spawns_result_schema_shapes_an_untyped_kind(app, relay, serve):
    script = Script(calls("final_answer", {"company": "Acme"}))
    finder = llm_agent(app, "finder", adapter=script)
    await serve()

    assert await (await relay.spawn(finder, "Who?", result_schema=Lead)).result(PATIENCE) == Lead(company="Acme")
    assert script.requests[0].tools[0].parameters["required"] == ["company"]


async def test_a_result_must_fit_the_spawns_schema_the_kinds_type_and_the_validators(app, relay, serve):
    script = Script(*(calls("final_answer", {"value": {"score": score}}) for score in (10, 55, 60, 70)))
    validators = [lambda result: "is taken" if result.score == 60 else None]
    scorer = llm_agent(app, "scorer", adapter=script, result=Score, validators=validators)
    await serve()
    schema = {"properties": {"score": {"$ref": "#/x/high"}}, "x": {"high": {"minimum": 50}}}

    assert await (await relay.spawn(scorer, "Acme", result_schema=schema)).result(PATIENCE) == Score(score=70)
    for request, objection in zip(script.requests[1:], ("at least 50", "must be round", "is taken"), strict=True):
        assert objection in request.messages[-1].content[0].error


async def test_the_adapter_the_system_prompt_and_the_tools_can_come_from_the_context(relay, serve):
    script = Script(calls("whoami", {}), say("Done"))

    @asynccontextmanager
    async def lifespan():
        yield script

    def tools(ctx):
        async def whoami():
            return ctx.name

        return [whoami]

    app = App(lifespan=lifespan)
    kind = llm_agent(
        app, "kind", adapter=lambda ctx: ctx.deps, system=lambda ctx: ctx.kind, tools=tools, prompt=str.upper
    )
    await serve(app)
    await (await relay.spawn(kind, "go", name="me")).result(PATIENCE)

    asked, _, told = script.requests[1].messages
    assert (script.requests[1].system, asked.text, told.content[0].value) == ("kind", "GO", "me")


async def test_an_agents_own_function_can_hold_several_conversations_at_once(app, relay, serve):
    def echo(request):
        return say(request.messages[-1].text * 2)

    script = Script(echo, echo)

    @app.agent("panel")
    async def panel(ctx) -> list[str]:
        async def hear(word):
            chat = await agent_conversation(ctx, script)
            return "".join([await part.join() async for part in chat.conversate(word)])

        return list(await asyncio.gather(hear("a"), hear("b")))

    await serve()
    agent = await relay.spawn(panel)
    assert await agent.result(PATIENCE) == ["aa", "bb"]
    assert len({data["id"] for _, data in await activity(agent, "text.completed")}) == 2


async def test_a_selector_and_a_summarizer_are_recorded(app, relay, serve):
    ran = []

    async def read():
        return "word " * 100

    async def selector(messages, tools):
        ran.append("selector")
        return tools[:1]

    async def summarizer(messages):
        ran.append("summarizer")
        return "They asked."

    script = Script(calls("read", {}), say("Done"))
    options = {"selector": selector, "summarizer": summarizer, "compact_at": 50}
    reader = llm_agent(app, "reader", adapter=script, tools=[read, lambda: 1], **options)
    await serve()
    await (await relay.spawn(reader, "Read")).result(PATIENCE)

    assert ran == ["selector", "summarizer"]
    assert [tool.name for tool in script.requests[1].tools] == ["read"]
    assert "They asked." in script.requests[1].messages[0].text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"approve": ["pya"]}, "'pya', which is not a tool's name"),
        ({"approve": "pay"}, "must be a list"),
        ({"max_step": 3}, "'max_step' is not an option"),
        ({"attempts": 0}, "attempts must be"),
        ({"tool_mode": "xml"}, "tool_mode must be"),
        ({"tools": ["pay"]}, "'pay' cannot be a tool"),
        ({"adapter": "gpt"}, "adapter must be"),
    ],
)
def test_a_mistake_is_refused_when_the_kind_is_defined(app, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        llm_agent(app, "kind", **{"adapter": Script()} | options)


async def test_parallel_calls_that_finish_out_of_order_replay_as_they_ran(app, relay, serve):
    ran, second_ran = [], asyncio.Event()

    async def work(number: int):
        if number == 1:
            await second_ran.wait()
        ran.append(number)
        second_ran.set()
        return number

    both = [*call("work", {"number": 1}), *call("work", {"number": "two"}, index=1), STOP]
    script = Script(both, calls("work", {"number": 2}), say("Done"))
    worker = llm_agent(app, "worker", adapter=script, tools=[work], parallel=True)
    await serve()

    assert await (await relay.spawn(worker, "Go")).result(PATIENCE) == "Done"
    assert ran == [2, 1]
    assert [result.value for result in script.requests[2].messages[-1].content] == [1, 2]


async def test_a_bug_in_an_adapter_ends_its_request_in_the_log(app, relay, serve):
    writer = llm_agent(app, "writer", adapter=Script([KeyError("choices")]))
    await serve()
    agent = await relay.spawn(writer, "Go")

    assert "KeyError" in (await agent.wait_for_exit(PATIENCE)).error
    assert [type for type, _ in await activity(agent)] == ["model.requested", "model.failed"]


async def test_progress_too_large_for_an_event_is_cut_and_the_tool_goes_on(app, relay, serve):
    async def dig():
        yield "x" * (relay.settings.max_payload_bytes - 10)
        yield "gold"

    digger = llm_agent(app, "digger", adapter=Script(calls("dig", {}), say("Found.")), tools=[dig])
    await serve()
    agent = await relay.spawn(digger, "Dig")

    assert await agent.result(PATIENCE) == "Found."
    [(_, progress)], [(_, end)] = await activity(agent, "tool.progress"), await activity(agent, "tool.completed")
    assert (progress["truncated"], progress["value"][:3], end["value"]) == (True, "xxx", "gold")
