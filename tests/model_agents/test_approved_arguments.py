"""Rules and people see the arguments that a tool will work with."""

from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, Field

from relay_actors import App, Worker
from relay_actors.llm import Tool, llm_agent
from relay_actors.testing import ScriptedModel, replay_log, save_log, tool_call
from tests.model_agents.support import PATIENCE, first_event


class Payment(BaseModel):
    to: str
    amount: int = 500


SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}, "amount": {"type": "integer", "default": 500}}}


@pytest.mark.parametrize("source", ["function", "action", "json schema"])
async def test_a_default_does_not_get_past_a_rule(app, relay, serve, source):
    paid = []

    async def pay(to: str, amount: int = 500) -> None:
        paid.append(amount)

    async def handler(ctx, payment: Payment) -> None:
        paid.append(payment.amount)

    async def remote(arguments, progress):
        paid.append(arguments.get("amount", 500))

    tools = {
        "function": pay,
        "action": app.register_action("pay", handler),
        "json schema": Tool("pay", remote, input=SCHEMA),
    }
    model = ScriptedModel(tool_call("pay", {"to": "a", "amount": 5}), tool_call("pay", {"to": "b"}), "Done.")
    rules = {"pay": lambda arguments: arguments.get("amount", 0) > 100}
    clerk = llm_agent(app, "clerk", adapter=model, tools=[tools[source]], approve=rules)
    await serve()
    agent = await relay.spawn(clerk, "Pay.")

    asked = await first_event(agent, "question.asked")
    assert (asked.question, paid) == ('Run pay with {"to":"b","amount":500}?', [5])
    assert asked.details["arguments"] == {"to": "b", "amount": 500}
    await relay.answer(asked.question_id, True)
    assert (await agent.result(PATIENCE), paid) == ("Done.", [5, 500])


class Order(BaseModel):
    reference: UUID = Field(default_factory=uuid4)


async def test_a_default_from_a_factory_is_used_as_it_was_approved(app, relay, serve):
    placed = []

    async def place(order: Order, note: str = None) -> None:  # noqa: RUF013
        placed.append({"order": {"reference": str(order.reference)}, "note": note})

    model = ScriptedModel(tool_call("place", {"order": {}}), "Done.")
    clerk = llm_agent(app, "clerk", adapter=model, tools=[place], approve=["place"])
    await serve()
    agent = await relay.spawn(clerk, "Order.")

    asked = await first_event(agent, "question.asked")
    await relay.answer(asked.question_id, True)
    assert (await agent.result(PATIENCE), placed) == ("Done.", [asked.details["arguments"]])


@pytest.mark.parametrize(("approve", "answer"), [((), False), ((), True), ({"place": lambda arguments: False}, False)])
async def test_a_question_holds_after_a_deploy_has_dropped_its_approval(app, relay, serve, tmp_path, approve, answer):
    placed = []

    async def place(order: Order) -> None:
        placed.append(str(order.reference))

    model = ScriptedModel(tool_call("place", {"order": {}}), "One.", tool_call("place", {"order": {}}), "Two.")
    llm_agent(app, "clerk", chat=True, adapter=model, tools=[place], approve=["place"])
    llm_agent(deployed := App(), "clerk", chat=True, adapter=model, tools=[place], approve=approve)
    async with Worker(app, relay, drain=0):
        agent = await relay.spawn("clerk")
        await agent.send("Order.")
        asked = await first_event(agent, "question.asked")
    await save_log(relay, agent.name, tmp_path / "log")
    await serve(deployed)
    await relay.answer(asked.question_id, answer)

    async for event in agent.events():
        if event.type in ("message.replied", "agent.blocked"):
            break
    assert (event.type, placed) == ("message.replied", [asked.details["arguments"]["order"]["reference"]] * answer)
    assert (await agent.request("Again.", PATIENCE), len(placed)) == ("Two.", answer + 1)
    assert await replay_log(deployed, tmp_path / "log")
