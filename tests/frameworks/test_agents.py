"""What holds for the agents of every framework."""

import asyncio

import pytest

from relay_actors import AgentExited, App, Budget, Limit, Usage
from tests.frameworks.provider import USAGE, script
from tests.model_agents.support import PATIENCE, activity, first_event
from tests.support.processes import Workers

OSLO, ROME = ("look", {"city": "Oslo"}), ("look", {"city": "Rome"})
REFUND = ("refund", {"order": "A-1"})


async def asked(relay, agent):
    await first_event(agent, "question.asked")
    (question,) = await relay.questions(agent=agent)
    return question


async def test_killed_in_a_tool_in_a_stream_and_at_an_approval(
    framework, provider, app, relay, serve, backend, tmp_path, monkeypatch
):
    in_tool = script([OSLO], [ROME, ("look", {"city": "slow"})], "Done")
    in_stream = script([("add", {"a": 1, "b": 2})], "It is| three")
    at_approval = script([("look", {"city": "Bern"})], [REFUND], "Refunded")
    with Workers("tests.frameworks.crash_app:app", directory=tmp_path, **backend) as workers:
        effects = workers.effects
        worker = await workers.start(env={"FRAMEWORK": framework.__name__, "PROVIDER": provider.url})
        agents = [await relay.spawn("helper", prompt) for prompt in (in_tool, in_stream, at_approval)]
        await effects.wait_for("began", 4)
        async for event in agents[0].events():
            if event.type == "tool.completed" and event.data["value"] == "cold in Rome":
                break
        await first_event(agents[1], "text.delta")
        question = await asked(relay, agents[2])
        worker.kill()

    monkeypatch.setenv("RELAY_TEST_EFFECTS", str(effects.directory))
    effects.open("slow")
    await relay.answer(question, True)
    framework.durable_agent(app, "helper", framework.build(provider.url, instructions="A deploy has changed this."))
    await serve(force_replay=False)

    assert [framework.text_of(await each.result(PATIENCE)) for each in agents] == ["Done", "It is three", "Refunded"]
    assert provider.finished == {in_tool: 3, in_stream: 2, at_approval: 3}
    assert len(provider.requests) == 9  # And the stream that was cut off.
    assert effects.counts("began") == {"Oslo": 1, "Rome": 1, "Bern": 1, "slow": 2}
    assert (effects.values("added"), effects.values("refunded")) == ([[1, 2]], ["A-1"])
    assert [(await each.status()).usage.tokens for each in agents] == [count * sum(USAGE) for count in (3, 2, 3)]
    first, second = [data["id"] for _, data in await activity(agents[1], "model.requested")][1:]
    assert first == second  # By which readers drop the text of the first.


async def test_it_writes_the_events_of_a_model_agent_and_its_usage(framework, helper, relay, provider):
    agent = await relay.spawn(await helper(price=lambda usage: usage.tokens), script([OSLO], "It is cold"))

    assert framework.text_of(await agent.result(PATIENCE)) == "It is cold"
    events = await activity(agent)
    assert [type for type, _ in events] == [
        *("model.requested", "model.completed", "tool.called", "tool.completed"),
        *("model.requested", "text.delta", "text.completed", "model.completed"),
    ]
    called, completed, _, delta, text = (data for _, data in events[2:7])
    assert (called["name"], called["arguments"]) == OSLO
    assert (completed["id"], completed["value"]) == (called["id"], "cold in Oslo")
    assert (delta["id"], delta["delta"]) == (text["id"], text["text"])
    assert (await agent.status()).usage == Usage(input_tokens=200, output_tokens=20, usd=220)
    assert len(provider.requests) == 2


@pytest.mark.parametrize("framework", ["pydantic_ai", "langgraph"], indirect=True)
async def test_a_known_model_has_its_list_price(helper, relay):
    agent = await relay.spawn(await helper(), script("Hi"))

    await agent.result(PATIENCE)
    assert (await agent.status()).usage.usd == pytest.approx((100 * 2.5 + 10 * 10) / 1e6)


async def test_parallel_tools_run_at_once_and_each_gets_its_own_result(helper, relay, provider, effects):
    agent = await relay.spawn(await helper(), script([("look", {"city": f"slow{n}"}) for n in (1, 2)], "Done"))
    await effects.wait_for("began", 2)
    effects.open("slow2")
    await first_event(agent, "tool.completed")
    effects.open("slow1")

    await agent.result(PATIENCE)
    assert provider.sent()[-2:] == [("tool", "cold in slow1"), ("tool", "cold in slow2")]
    assert effects.values("ended") == ["slow2", "slow1"]


async def test_a_denied_call_is_not_run_and_the_model_is_told(helper, relay, provider, effects):
    agent = await relay.spawn(await helper(), script([REFUND], "Sorry"))
    question = await asked(relay, agent)
    await relay.answer(question, False)

    await agent.result(PATIENCE)
    assert question.question == 'Run refund with {"order":"A-1"}?'
    assert "a person denied it" in provider.sent()[-1][1]
    assert not effects.of("refunded")


async def test_a_call_that_nobody_approves_in_time_is_not_run(helper, relay, provider, effects):
    agent = await relay.spawn(await helper(approval_timeout=0.01), script([REFUND], "Sorry"))

    await agent.result(PATIENCE)
    assert "nobody approved it" in provider.sent()[-1][1]
    assert not effects.of("refunded")


async def test_an_mcp_tool_is_called_once(helper, relay, provider, tmp_path):
    stamped = tmp_path / "stamped"
    agent = await relay.spawn(await helper(built={"mcp": True}), script([("stamp", {"path": str(stamped)})], "Done"))

    await agent.result(PATIENCE)
    assert provider.sent()[-1] == ("tool", "stamped")
    assert stamped.read_text() == "x"


async def test_an_agent_inside_a_tool_is_part_of_that_step_and_its_usage_counts(helper, relay, provider):
    inner = script([("add", {"a": 1, "b": 2})], "Three")
    agent = await relay.spawn(await helper(), script([("expert", {"input": inner})], "Done"))

    await agent.result(PATIENCE)
    assert provider.sent()[-1] == ("tool", "Three")
    assert len(provider.requests) == 4
    assert (await agent.status()).usage.tokens == 4 * sum(USAGE)
    assert len(await activity(agent, "model.completed")) == 4
    assert [data["text"] for _, data in await activity(agent, "text.completed")] == ["Done"]


@pytest.mark.parametrize("framework", ["openai_agents", "langgraph"], indirect=True)
async def test_an_agent_inside_a_tool_can_ask_for_approval(helper, relay, provider, effects):
    agent = await relay.spawn(await helper(), script([("expert", {"input": script([REFUND], "Refunded")})], "Done"))
    await relay.answer(await asked(relay, agent), True)

    await agent.result(PATIENCE)
    assert provider.sent()[-1] == ("tool", "Refunded")
    assert (len(provider.requests), effects.values("refunded")) == (4, ["A-1"])


async def test_a_retry_sends_only_the_request_that_failed(framework, helper, relay, provider, effects):
    agent = await relay.spawn(await helper(), script([OSLO], 400, "Done"))
    with pytest.raises(AgentExited, match="not now"):
        await agent.result(PATIENCE)
    assert len(await activity(agent, "model.failed")) == 1

    assert framework.text_of(await (await relay.retry(agent.name)).result(PATIENCE)) == "Done"
    assert (len(provider.requests), effects.values("began")) == (3, ["Oslo"])


async def test_twenty_agents_under_one_budget_pass_it_by_at_most_one_request(helper, app, relay, provider):
    @app.agent("boss")
    async def boss(ctx) -> None:
        children = [await ctx.spawn("helper", script("Done")) for _ in range(20)]
        await asyncio.gather(*(child.result() for child in children))

    await helper(force_replay=False)
    agent = await relay.spawn(boss, budget=Budget(tokens=300))

    assert (await agent.wait_for_exit(PATIENCE)).cause == "budget"
    assert len(provider.requests) == 3


async def test_a_budget_pauses_them_and_a_limit_counts_their_tokens(helper, app, relay, provider):
    @app.agent("boss")
    async def boss(ctx) -> list[object]:
        children = [await ctx.spawn("helper", script("Done")) for _ in range(5)]
        return [(await child.wait_for_exit()).cause for child in children]

    await helper(force_replay=False, limit=Limit("api", concurrency=2, tokens="1M/hour"))
    agent = await relay.spawn(boss, budget=Budget(tokens=200, on_exceeded="pause"))
    await relay.once("agent.paused", PATIENCE, after="oldest")
    await (await relay.spawn("helper", script("A neighbour"))).result(PATIENCE)
    assert len(provider.requests) == 2 + 1

    await relay.resume(agent.name, budget=Budget(tokens=10**6))
    assert await agent.result(PATIENCE) == ["completed"] * 5
    assert (len(provider.requests), (await relay.limits())[0].tokens_used) == (6, 660)


async def test_a_budget_in_usd_refuses_a_model_with_no_price_before_it_is_asked(helper, relay, provider):
    agent = await relay.spawn(await helper(built={"name": "home-made"}), script("Hi"), budget=Budget(usd=1))

    with pytest.raises(AgentExited, match="home-made has no known price"):
        await agent.result(PATIENCE)
    assert not provider.requests


async def test_a_price_can_be_given_and_streams_turned_off(helper, relay, provider):
    kind = await helper(built={"name": "home-made"}, price=lambda usage: usage.tokens / 1000, stream=False)
    agent = await relay.spawn(kind, script("Hi"), budget=Budget(usd=100))

    await agent.result(PATIENCE)
    assert (await agent.status()).usage.usd == pytest.approx(0.11)
    assert not provider.requests[0].get("stream")
    assert [data["text"] for _, data in await activity(agent, "text.")] == ["Hi"]


async def test_under_a_budget_a_request_is_given_a_cap(helper, relay, provider):
    await (await relay.spawn(await helper(), script("Hi"), budget=Budget(tokens=10**6))).result(PATIENCE)

    assert provider.requests[0].get("max_completion_tokens", provider.requests[0].get("max_output_tokens")) == 8192


async def test_it_runs_in_ones_own_function(framework, app, relay, serve, provider):
    built = framework.build(provider.url)

    @app.agent("twice")
    async def twice(ctx) -> int:
        prompts = [script([OSLO], "One"), script([ROME], "Two")]
        inputs = [{"messages": [("user", each)]} if "langgraph" in framework.__name__ else each for each in prompts]
        return len(await asyncio.gather(*(framework.durable_run(ctx, built, input) for input in inputs)))

    await serve()
    agent = await relay.spawn(twice)

    assert await agent.result(PATIENCE) == 2
    assert len(provider.requests) == 4
    assert sorted(data["text"] for _, data in await activity(agent, "text.completed")) == ["One", "Two"]


def test_mistakes_are_refused_when_the_kind_is_defined(framework):
    built = framework.build("http://127.0.0.1:9/v1")

    with pytest.raises(TypeError, match="got 'gpt-4o'"):
        framework.durable_agent(App(), "helper", "gpt-4o")
    with pytest.raises(TypeError, match="takes no 'max_turns': give the framework's own keywords in run_options="):
        framework.durable_agent(App(), "helper", built, max_turns=3)
    with pytest.raises(TypeError, match="deps must be a function of"):
        framework.durable_agent(App(), "helper", built, deps={"shop": 1})
    with pytest.raises(ValueError, match="needs chat=True"):
        framework.durable_agent(App(), "helper", built, busy="steer")
