"""What is particular to the OpenAI Agents SDK."""

import json

import openai
import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    LocalShellTool,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    RunConfig,
    Runner,
    ToolGuardrailFunctionOutput,
    UserError,
    function_tool,
    handoff,
    input_guardrail,
    tool_input_guardrail,
)
from agents.testing import ScriptedModel, assistant_message
from pydantic import BaseModel

from relay_actors import AgentExited, App, Budget
from relay_actors.integrations.openai_agents import durable_agent, durable_run
from tests.frameworks.provider import USAGE, script
from tests.frameworks.tools import MCP_COMMAND, add, refund
from tests.frameworks.with_openai_agents import model
from tests.model_agents.support import PATIENCE, activity, first_event


class Verdict(BaseModel):
    points: int


@pytest.mark.parametrize("wrap", [lambda agent: agent, handoff], ids=["agent", "handoff"])
async def test_handoffs_there_and_back_with_an_approval_between(app, relay, serve, provider, effects, wrap):
    triage = Agent("triage", model=model(provider.url))
    tools = [function_tool(refund, needs_approval=True)]
    billing = Agent("billing", model=model(provider.url, "gpt-4o-mini"), tools=tools, handoffs=[wrap(triage)])
    triage.handoffs.append(wrap(billing))
    kind = durable_agent(app, "desk", triage)
    await serve()
    calls = [("transfer_to_billing", {})], [("refund", {"order": "A-1"})], [("transfer_to_triage", {})]
    agent = await relay.spawn(kind, script(*calls, "Done"))
    await relay.answer((await first_event(agent, "question.asked")).question_id, True)

    assert await agent.result(PATIENCE) == "Done"
    assert [request["model"] for request in provider.requests] == ["gpt-4o", "gpt-4o-mini", "gpt-4o-mini", "gpt-4o"]
    assert effects.values("refunded") == ["A-1"]
    assert billing.tools == tools


async def test_a_model_named_by_a_string_and_a_typed_output(app, relay, serve, provider):
    config = RunConfig(model_provider=OpenAIProvider(base_url=provider.url, api_key="made-up"))
    inner = Agent("inner", model="gpt-4o").as_tool("inner", "Ask.")
    agent = Agent("scorer", model="gpt-4o", output_type=Verdict, tools=[inner])
    kind = durable_agent(app, "scorer", agent, run_options={"run_config": config})
    await serve()
    run = await relay.spawn(kind, script([("inner", {"input": script("Hi")})], json.dumps({"points": 4})))

    assert await run.result(PATIENCE) == Verdict(points=4)
    assert (len(provider.requests), (await run.status()).usage.tokens) == (3, 3 * sum(USAGE))


async def test_chat_completions_and_what_tools_return_or_raise(app, relay, serve, provider):
    def score() -> Verdict:
        return Verdict(points=4)

    def broken() -> str:
        raise OSError("the disk is full")

    tools = [function_tool(score), function_tool(broken, failure_error_function=lambda ctx, error: repr(error))]
    chat_model = model(provider.url, cls=OpenAIChatCompletionsModel)
    kind = durable_agent(app, "helper", Agent("helper", model=chat_model, tools=tools))
    await serve()
    agent = await relay.spawn(kind, script([("score", {}), ("broken", {})], "Done"))

    assert await agent.result(PATIENCE) == "Done"
    assert provider.sent()[-2:] == [("tool", "points=4"), ("tool", "OSError('the disk is full')")]
    assert (await agent.status()).usage.tokens == 2 * sum(USAGE)
    assert {"points": 4} in [data["value"] for _, data in await activity(agent, "tool.completed")]


async def test_guardrails_are_steps(app, relay, serve, provider, effects):
    judge = Agent("judge", model=model(provider.url))

    @input_guardrail(run_in_parallel=False)
    async def polite(ctx, agent, input):
        verdict = await Runner.run(judge, script("rude" if "fool" in str(input) else "fine"), context=ctx)
        return GuardrailFunctionOutput(verdict.final_output, tripwire_triggered=verdict.final_output == "rude")

    @tool_input_guardrail
    def small(data):
        effects.record("checked")
        return ToolGuardrailFunctionOutput.reject_content("too large")

    tools = [function_tool(add, tool_input_guardrails=[small])]
    kind = durable_agent(app, "helper", Agent("a", model=model(provider.url), tools=tools, input_guardrails=[polite]))
    await serve()
    agent = await relay.spawn(kind, script([("add", {"a": 1, "b": 2})], "Done"))

    assert await agent.result(PATIENCE) == "Done"
    assert (provider.sent()[-1], len(effects.of("checked")), effects.of("added")) == (("tool", "too large"), 1, [])
    assert (len(provider.requests), (await agent.status()).usage.tokens) == (3, 3 * sum(USAGE))
    with pytest.raises(AgentExited, match="InputGuardrailTripwireTriggered"):
        await (await relay.spawn(kind, script("fool"))).result(PATIENCE)


async def test_the_providers_errors_reach_ones_own_handlers(app, relay, serve, provider):
    @app.agent("careful")
    async def careful(ctx) -> int:
        try:
            await durable_run(ctx, Agent("helper", model=model(provider.url)), script(429))
        except openai.RateLimitError as error:
            await ctx.sleep(0.001)
            return error.status_code

    await serve()

    assert await (await relay.spawn(careful)).result(PATIENCE) == 429
    assert len(provider.requests) == 1


async def test_an_mcp_tool_can_need_approval(app, relay, serve, provider, tmp_path):
    from agents.mcp import MCPServerStdio

    server = MCPServerStdio(MCP_COMMAND, require_approval="always")
    kind = durable_agent(app, "helper", Agent("helper", model=model(provider.url), mcp_servers=[server]))
    await serve()
    agent = await relay.spawn(kind, script([("stamp", {"path": str(tmp_path / "stamped")})], "Done"))
    await relay.answer((await first_event(agent, "question.asked")).question_id, True)

    await agent.result(PATIENCE)
    assert (provider.sent()[-1], server.session) == (("tool", "stamped"), None)


async def test_a_model_of_ones_own_need_not_stream(app, relay, serve):
    class Plain(ScriptedModel):
        def stream_response(self, *args, **request):
            raise NotImplementedError

    kind = durable_agent(app, "helper", Agent("helper", model=Plain([[assistant_message("Hi")]])))
    await serve()

    assert await (await relay.spawn(kind, "Hello")).result(PATIENCE) == "Hi"


def test_a_tool_that_cannot_be_recorded_is_refused():
    with pytest.raises(UserError, match="LocalShellTool cannot be recorded"):
        durable_agent(App(), "helper", Agent("helper", tools=[LocalShellTool(lambda request: "")]))


@pytest.mark.parametrize("how", ["run", "run_streamed", "run_sync"])
async def test_an_agent_that_a_tool_runs_by_itself_is_capped_and_counted(app, relay, serve, provider, how):
    inner = Agent("inner", model=model(provider.url))

    async def run() -> str:
        return (await Runner.run(inner, script("Hi"))).final_output

    async def run_streamed() -> str:
        async for _ in (result := Runner.run_streamed(inner, script("Hi"))).stream_events():
            pass
        return result.final_output

    def run_sync() -> str:
        return Runner.run_sync(inner, script("Hi")).final_output

    tools = [function_tool(each) for each in (run, run_streamed, run_sync)]
    kind = durable_agent(app, "helper", Agent("helper", model=model(provider.url), tools=tools))
    await serve()
    agent = await relay.spawn(kind, script([(how, {})], "Done"), budget=Budget(tokens=10**6))

    await agent.result(PATIENCE)
    assert provider.sent()[-1] == ("tool", "Hi")
    assert [request["max_output_tokens"] for request in provider.requests] == [8192] * 3
    assert (await agent.status()).usage.tokens == 3 * sum(USAGE)
