"""A budget in `usd` never counts a request of unknown cost as free."""

import genai_prices
import pytest

from relay_actors import Budget, Usage
from relay_actors.llm import AnthropicMessages, OpenAIChat, llm_agent
from relay_actors.testing import ScriptedModel
from tests.model_agents.support import PATIENCE

TOKENS, DOLLAR = Usage(input_tokens=1000), Budget(usd=1)


async def test_a_chat_ends_at_its_first_reply_of_unknown_cost(app, relay, serve):
    model = ScriptedModel(otherwise=["Hello.", TOKENS])
    chat = await relay.spawn(llm_agent(app, "chat", adapter=model, chat=True), budget=DOLLAR)
    await chat.send("One.")
    await chat.send("Two.")
    await serve()

    exited = await chat.wait_for_exit(PATIENCE)
    assert (exited.cause, len(model.requests)) == ("failed", 1)
    assert "price=lambda usage" in exited.error


async def test_under_an_ancestors_budget_a_model_that_never_reports_cost_is_not_asked(app, relay, serve):
    model = ScriptedModel()
    model.reports_cost = False
    helper = llm_agent(app, "helper", adapter=model)

    @app.agent("boss")
    async def boss(ctx) -> str:
        return (await (await ctx.spawn(helper, "Go.")).wait_for_exit()).error

    await serve()
    assert "price=lambda usage" in await (await relay.spawn(boss, budget=DOLLAR)).result(PATIENCE)
    assert model.requests == []


async def test_the_makers_own_servers_are_known_to_report_no_cost(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    other = OpenAIChat("m", api_key="k", base_url="http://127.0.0.1:1/v1")
    async with AnthropicMessages("m", api_key="k") as claude, OpenAIChat("m", api_key="k") as gpt, other:
        assert [each.reports_cost for each in (claude, gpt, other)] == [False, False, True]


@pytest.mark.parametrize(
    ("usage", "price", "cause", "usd"),
    [
        (TOKENS, lambda usage: usage.tokens / 4000, "completed", 0.25),
        (TOKENS, lambda usage: 0, "completed", 0),
        (Usage(input_tokens=1000, usd=0.5), None, "completed", 0.5),
        (Usage(), lambda usage: usage.tokens / 4000, "failed", 0),
    ],
    ids=["priced", "free", "reported", "no usage to price"],
)
async def test_a_price_or_the_providers_figure_is_counted(app, relay, serve, usage, price, cause, usd):
    kind = llm_agent(app, "asker", adapter=ScriptedModel(["Hello.", usage]), price=price)
    await serve()
    agent = await relay.spawn(kind, "Go.", budget=DOLLAR)
    assert ((await agent.wait_for_exit(PATIENCE)).cause, (await agent.status()).usage.usd) == (cause, usd)


@pytest.mark.parametrize(("price", "usd"), [(None, "listed"), (lambda usage: 0.5, 0.5)], ids=["listed", "overridden"])
async def test_a_known_model_has_its_list_price_unless_it_is_given_one(app, relay, serve, price, usd):
    counts = {"input_tokens": 1000, "cache_write_tokens": 500, "output_tokens": 100}
    model = ScriptedModel(["Hello.", Usage(cached_tokens=400, **counts)])
    model.model, model.reports_cost, model.base_url = "claude-sonnet-4-5", False, "https://api.anthropic.com"
    tokens = genai_prices.Usage(cache_read_tokens=400, **counts)
    listed = float(genai_prices.calc_price(tokens, model.model, provider_id="anthropic").total_price)
    kind = llm_agent(app, "asker", adapter=model, price=price)
    await serve()
    agent = await relay.spawn(kind, "Go.", budget=DOLLAR)
    assert await agent.result(PATIENCE) == "Hello."
    assert (await agent.status()).usage.usd == pytest.approx(listed if usd == "listed" else usd)


async def test_a_known_name_on_an_unknown_server_has_no_list_price(app, relay, serve):
    model = ScriptedModel()
    model.model, model.reports_cost, model.base_url = "gpt-4o", False, "http://127.0.0.1:1/v1"
    kind = llm_agent(app, "asker", adapter=model)
    await serve()
    exited = await (await relay.spawn(kind, "Go.", budget=DOLLAR)).wait_for_exit(PATIENCE)
    assert (exited.error_type, model.requests) == ("UnknownCost", [])
    assert exited.error.startswith("gpt-4o has no known price")
