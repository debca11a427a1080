"""Stand-ins for actions and agents, and the scripted model."""

import pytest
from pydantic import BaseModel, Field

from relay_actors import Action, ActionDenied, ActionFailed, Agent, InvalidInput, InvalidOutput, Usage
from relay_actors.llm import Conversation, llm_agent
from relay_actors.testing import ScriptedModel, StandIn, final_answer, tool_call


class Quote(BaseModel):
    cents: int = Field(gt=0)


@pytest.fixture
def price(app):
    @app.action("price", available_to=["sdk"], retries=1, backoff=60)
    async def price(ctx, item: str) -> Quote:
        return Quote(cents=1)

    return price


async def test_a_stand_in_replaces_the_handler_and_nothing_else(relay_testbed, app, price):
    fake = StandIn(price, returns=Quote(cents=5))
    bed, plain = await relay_testbed(app, fake), await relay_testbed(app)

    assert await bed.relay.call(price, "tea") == Quote(cents=5)
    assert await plain.relay.call(price, "tea") == Quote(cents=1)
    with pytest.raises(InvalidInput):
        await bed.relay.call("price", 7)
    with pytest.raises(ActionDenied):
        await bed.relay.acting_as("other").call(price, "tea")
    assert (fake.calls, fake.callers) == (["tea"], ["sdk"])


async def test_one_that_raises_is_retried_as_the_real_one_is(relay_testbed, app, price):
    fake = StandIn(price, raises=OSError("down"))
    bed = await relay_testbed(app, fake)

    with pytest.raises(ActionFailed, match="down"):
        await bed.skip_until(bed.relay.call(price, "tea"))
    assert fake.calls == ["tea", "tea"]


async def test_what_it_gives_must_fit_the_real_type(relay_testbed, app, price):
    with pytest.raises(InvalidOutput, match="returns what the real one cannot"):
        StandIn(price, returns="cheap")
    with pytest.raises(InvalidOutput, match="returns what the real one cannot"):
        await relay_testbed(app, StandIn(Action("price"), returns="cheap"))

    bed = await relay_testbed(app, StandIn(price, runs=lambda ctx, item: item))
    with pytest.raises(InvalidOutput):
        await bed.relay.call(price, "tea")


async def test_it_stands_in_for_what_another_service_hosts_and_counts_a_replayed_agent_once(relay_testbed, app):
    buyer, notify = Agent("buyer", input=str, result=Quote), Action("notify", input=Quote, output=bool)

    async def haggle(ctx, item):
        await ctx.sleep(3600)
        return Quote(cents=len(item))

    @app.agent("shop")
    async def shop(ctx) -> bool:
        return await ctx.call(notify, await (await ctx.spawn(buyer, "tea")).result())

    buyers, notices = StandIn(buyer, runs=haggle), StandIn(notify, returns=True)
    bed = await relay_testbed(app, buyers, notices, force_replay=True)

    assert await bed.skip_until((await bed.relay.spawn(shop, name="corner")).result()) is True
    assert (buyers.calls, buyers.callers, notices.calls) == (["tea"], ["corner"], [Quote(cents=3)])


async def test_a_mistaken_stand_in_is_refused(relay_testbed, app, price):
    for target, options, message in [
        ("price", {"returns": 1}, "is for an Action or an Agent"),
        (price, {}, "exactly one of"),
        (price, {"raises": OSError}, "must be an exception"),
        (price, {"runs": lambda item: item}, r"function of \(ctx, input\)"),
    ]:
        with pytest.raises(TypeError, match=message):
            StandIn(target, **options)
    with pytest.raises(ValueError, match="two stand-ins"):
        await relay_testbed(app, StandIn(price, raises=OSError()), StandIn(price, raises=OSError()))


async def test_a_scripted_model_calls_tools_and_answers(relay_testbed, app):
    async def look_up(item: str) -> int:
        """The price in cents."""
        return len(item)

    model = ScriptedModel(
        ["Let me look.", tool_call("look_up", {"item": "tea"}), tool_call("look_up", {"item": "cake"})],
        lambda request: final_answer(Quote(cents=sum(each.value for each in request.messages[-1].content))),
    )
    quoter = llm_agent(app, "quoter", adapter=model, tools=[look_up], input=str, result=Quote)
    bed = await relay_testbed(app)

    assert await (await bed.relay.spawn(quoter, "Tea and cake?")).result(60) == Quote(cents=7)
    assert "Tea and cake?" in model.requests[0].messages[-1].text
    assert not model.replies


async def test_a_script_keeps_its_text_and_usage_and_says_when_it_has_run_out():
    chat = Conversation(ScriptedModel([" Two\n\nlines ", Usage(output_tokens=9)]))

    outcome = await chat.conversate("One").join()

    assert (outcome.histories[-1].text, outcome.usage.output_tokens) == (" Two\n\nlines ", 9)
    with pytest.raises(AssertionError, match="no reply for request 2, which ends with 'Two'"):
        await chat.conversate("Two").join()
