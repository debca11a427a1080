"""What is particular to Pydantic AI."""

from dataclasses import dataclass

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, CallDeferred, ModelResponse, ModelRetry, RunContext, TextPart, ToolCallPart
from pydantic_ai.capabilities import ModelFallback
from pydantic_ai.exceptions import ApprovalRequired, ModelHTTPError, ModelRateLimitError
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.toolsets import FunctionToolset

from relay_actors import AgentExited
from relay_actors.integrations.pydantic_ai import RelayDurability, durable_agent, durable_run
from tests.frameworks.provider import USAGE, script
from tests.frameworks.tools import add
from tests.frameworks.with_pydantic_ai import model
from tests.model_agents.support import PATIENCE, activity, first_event


class Verdict(BaseModel):
    points: int


@dataclass
class Lead:
    company: str


async def test_typed_input_and_output_deps_and_a_tool_that_asks_the_model_again(app, relay, serve, provider):
    agent = Agent(model(provider.url), output_type=Verdict, toolsets=[FunctionToolset([add])])

    @agent.tool
    def size(ctx: RunContext[str], exact: bool) -> str:
        if not exact:
            raise ModelRetry("be exact")
        return f"asked by {ctx.deps}"

    calls = [("size", {"exact": False})], [("size", {"exact": True})], [("add", {"a": 1, "b": 2})]
    scorer = durable_agent(
        app,
        "scorer",
        agent,
        input=Lead,
        prompt=lambda lead: script(*calls, [("final_result", {"points": len(lead.company)})]),
        deps=lambda ctx: ctx.name,
    )
    await serve()

    assert await (await relay.spawn(scorer, Lead("Acme"), name="lead-1")).result(PATIENCE) == Verdict(points=4)
    first, second, third = (text for role, text in provider.sent() if role == "tool")
    assert ("be exact" in first, second, third, len(provider.requests)) == (True, "asked by lead-1", "3", 4)


async def test_its_errors_reach_ones_own_handlers(app, relay, serve, provider):
    agent = Agent(model(provider.url), name="own", capabilities=[RelayDurability()])

    @app.agent("careful")
    async def careful(ctx) -> list:
        try:
            await agent.run(script(429))
        except ModelHTTPError as error:
            await ctx.sleep(0.001)
            return [error.status_code, isinstance(error, ModelRateLimitError), (await agent.run(script("Hi"))).output]

    await serve()

    assert await (await relay.spawn(careful)).result(PATIENCE) == [429, True, "Hi"]
    assert len(provider.requests) == 2


@pytest.mark.parametrize("by", ["model", "capability"])
async def test_it_falls_back_to_another_model(app, relay, serve, provider, by):
    first, second = model(provider.url), model(provider.url, "gpt-4o-mini")
    agent = Agent(FallbackModel(first, second)) if by == "model" else Agent(first, capabilities=[ModelFallback(second)])
    kind = durable_agent(app, "helper", agent)
    await serve()

    assert await (await relay.spawn(kind, script(503, "Hi"))).result(PATIENCE) == "Hi"
    assert [request["model"] for request in provider.requests] == ["gpt-4o", "gpt-4o-mini"]


async def test_a_retry_never_takes_a_fallbacks_reply_for_that_of_a_later_request(app, relay, serve, provider):
    runs = []

    def flaky() -> str:
        runs.append(None)
        return "sound" if len(runs) > 1 else str(1 / 0)

    agent = Agent(model(provider.url), tools=[flaky], capabilities=[ModelFallback(model(provider.url, "gpt-4o-mini"))])
    kind = durable_agent(app, "helper", agent)
    await serve()
    prompt = script([("flaky", {})], "Done")
    provider.refuse_next = 503
    with pytest.raises(AgentExited, match="ZeroDivisionError"):
        await (await relay.spawn(kind, prompt, name="helper")).result(PATIENCE)

    assert await (await relay.retry("helper")).result(PATIENCE) == "Done"
    assert len(runs) == 2


async def test_a_retry_tells_calls_apart_that_have_the_same_id(app, relay, serve):
    replies = [ModelHTTPError(503, "first"), {"a": 1, "b": 1}, ValueError("down"), {"a": 2, "b": 2}, None]

    async def answer(messages, info):
        if isinstance(reply := replies.pop(0), Exception):
            raise reply
        return ModelResponse(
            [ToolCallPart("add", reply, "0") if reply else TextPart(str(messages[-1].parts[0].content))]
        )

    first, second = (FunctionModel(answer, model_name=name) for name in ("first", "second"))
    kind = durable_agent(app, "helper", Agent(first, tools=[add], capabilities=[ModelFallback(second)]))
    await serve()
    with pytest.raises(AgentExited, match="down"):
        await (await relay.spawn(kind, "Add", name="helper")).result(PATIENCE)

    assert await (await relay.retry("helper")).result(PATIENCE) == "4"


async def test_a_deferred_call_is_a_question_whose_answer_is_its_result(app, relay, serve, provider):
    def phone(who: str) -> str:
        raise CallDeferred

    kind = durable_agent(app, "helper", Agent(model(provider.url), tools=[phone]))
    await serve()
    agent = await relay.spawn(kind, script([("phone", {"who": "the bank"})], "Done"))
    await relay.answer((await first_event(agent, "question.asked")).question_id, "They said yes")

    await agent.result(PATIENCE)
    assert provider.sent()[-1] == ("tool", "They said yes")
    assert [type for type, _ in await activity(agent, "tool.")] == ["tool.called", "tool.completed"]


@pytest.mark.parametrize("shares_usage", [False, True])
async def test_an_inner_agent_with_the_capability_is_counted_once(app, relay, serve, provider, shares_usage):
    inner = Agent(model(provider.url), name="inner", capabilities=[RelayDurability()])

    async def expert(ctx: RunContext) -> str:
        return (await inner.run(script("Hi"), usage=ctx.usage if shares_usage else None)).output

    outer = Agent(model(provider.url), tools=[expert])

    @app.agent("helper")
    async def helper(ctx) -> int:
        return (await durable_run(ctx, outer, script([("expert", {})], "Done"))).usage.requests

    await serve()
    agent = await relay.spawn(helper)

    assert await agent.result(PATIENCE) == 2 + shares_usage
    assert (await agent.status()).usage.tokens == 3 * sum(USAGE)


async def test_an_approval_that_a_tool_itself_asks_for_is_no_dropped_approval(app, relay, serve, provider):
    async def wire(ctx: RunContext, amount: int) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return "wired"

    helper = durable_agent(app, "helper", Agent(model(provider.url), tools=[wire]))
    await serve()
    agent = await relay.spawn(helper, script([("wire", {"amount": 9})], "Sent"))
    await relay.answer((await first_event(agent, "question.asked")).question_id, True)

    assert (await agent.result(PATIENCE), provider.sent()[-1]) == ("Sent", ("tool", "wired"))
