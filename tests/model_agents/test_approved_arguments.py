"""Rules and people see the arguments that a tool will work with."""

from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, Field

from relay_actors import App, Worker
from relay_actors.llm import ModelError, Tool, llm_agent
from relay_actors.testing import ScriptedModel, replay_log, save_log, tool_call
from tests.agents.support import logged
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


@pytest.mark.parametrize("way", ["retry", "resume", "fork of a retry", "fork with an answer"])
async def test_a_kept_refusal_holds_after_a_deploy_has_dropped_its_approval(app, relay, serve, way):
    paid = []

    async def pay(amount: int) -> None:
        paid.append(amount)

    model = ScriptedModel(tool_call("pay", {"amount": 9}), ModelError("down", 400), otherwise="Done.")
    options = {"adapter": model, "tools": [pay], "on_failure": "block" if way == "resume" else "exit"}
    llm_agent(app, "clerk", approve=["pay"], **options)
    llm_agent(deployed := App(), "clerk", **options)
    async with Worker(app, relay, drain=0):
        agent = await relay.spawn("clerk", "Pay.")
        asked = await first_event(agent, "question.asked")
        await relay.answer(asked.question_id, False)
        await first_event(agent, "agent.blocked" if way == "resume" else "agent.exited")
    await serve(deployed, force_replay=True)

    if way == "resume":
        await relay.resume(agent.name)
    elif way == "fork with an answer":
        agent = await relay.fork(agent.name, asked, outcome=False)
    else:
        agent = await relay.retry(agent.name)
    if way == "fork of a retry":
        agent = await relay.fork(agent.name, await first_event(agent, "agent.result"))
    assert (await agent.result(PATIENCE), paid) == ("Done.", [])
    assert "refused" in str(model.requests[-1].messages[-1])


@pytest.mark.parametrize("source", ["function", "action", "agent"])
async def test_an_approval_that_a_deploy_adds_is_only_for_new_calls(app, relay, serve, source):
    paid = []

    async def pay(to: str, amount: int = 500) -> None:
        paid.append(to)

    async def handler(ctx, payment: Payment) -> None:
        paid.append(payment.to)

    def define(app, approve):
        tool = pay if source == "function" else getattr(app, source)("pay")(handler)
        llm_agent(app, "clerk", chat=True, adapter=model, tools=[tool], approve=approve)
        return app

    model = ScriptedModel(*(each for to in "abcd" for each in (tool_call("pay", {"to": to}), f"Paid {to}.")))
    agent = None
    for to, approve in (("a", ()), ("b", {"pay": lambda arguments: False})):
        async with Worker(define(App(), approve), relay, drain=0):
            agent = agent or await relay.spawn("clerk")
            assert await agent.request("Pay.", PATIENCE) == f"Paid {to}."
    async with Worker(define(App(), ["pay"]), relay, drain=0):
        await agent.send("Pay.")
        asked = await first_event(agent, "question.asked")
        assert (asked.details["arguments"]["to"], paid) == ("c", ["a", "b"])
        await relay.answer(asked.question_id, True)
        await logged(agent, "message.replied", 3)
    await serve(define(app, ()))
    assert (await agent.request("Pay.", PATIENCE), paid) == ("Paid d.", list("abcd"))
