"""A number in a request reaches the handler with all its digits."""

import asyncio
from decimal import Decimal

from pydantic import BaseModel

from relay_actors.llm import llm_agent
from relay_actors.testing import ScriptedModel
from tests.model_agents.support import PATIENCE, first_event


class Payment(BaseModel):
    amount: Decimal


async def test_a_decimal_given_as_a_number_keeps_its_digits(app, serve, relay, http):
    async def pay(ctx, payment: Payment) -> str:
        return str(payment.amount)

    app.action("pay")(pay)
    app.agent("payer")(pay)
    await serve(app)
    input, headers = '"input": {"amount": 1.000000000000000001}', {"Content-Type": "application/json"}

    called = await http.post("/api/actions/pay", content=f"{{{input}}}", headers=headers)
    assert called.json()["output"] == "1.000000000000000001"
    await http.post("/api/agents", content=f'{{"kind": "payer", "name": "p", {input}}}', headers=headers)
    assert (await (await relay.attach("p")).wait_for_result()).data == "1.000000000000000001"


LONG = "1.000000000000000001"
PAYMENT = f'{{"amount": {LONG}}}'


async def post(http, path, text):
    response = await http.post(path, content=text, headers={"Content-Type": "application/json"})
    assert response.is_success, response.text
    return response


async def test_so_does_one_in_a_message_a_request_a_chat_or_an_answer(app, serve, relay, http):
    @app.agent("till")
    async def till(ctx) -> list[str]:
        seen = []
        for _ in range(3):
            message = await ctx.receive(Payment)
            seen.append(str(message.data.amount))
            await ctx.reply(message, "ok")
        return [*seen, str((await ctx.ask("How much?", type=Payment)).amount)]

    await serve(app)
    agent = await relay.spawn(till, name="t")
    await post(http, "/api/agents/t/messages", f'{{"data": {PAYMENT}}}')
    await post(http, "/api/agents/t/requests", f'{{"data": {PAYMENT}}}')
    chatting = asyncio.create_task(post(http, "/api/chat", f'{{"kind": "till", "name": "t", "message": {PAYMENT}}}'))
    asked = await first_event(agent, "question.asked")
    await post(http, f"/api/questions/{asked.question_id}/answer", f'{{"value": {PAYMENT}}}')

    assert await agent.result(PATIENCE) == [LONG] * 4
    await chatting


async def test_so_does_one_in_an_ag_ui_input_or_a_message_to_a_model(app, serve, relay, http):
    @app.agent("payer")
    async def payer(ctx, payment: Payment) -> str:
        return str(payment.amount)

    model = ScriptedModel("Noted.")
    llm_agent(app, "clerk", adapter=model, chat=True, input=Payment)
    await serve(app)
    run = '"threadId": "1", "runId": "1", "messages": [], "tools": [], "context": [], "state": {}'
    await post(http, "/ag-ui/payer", f'{{{run}, "forwardedProps": {{"input": {PAYMENT}}}}}')
    await post(http, "/api/chat", f'{{"kind": "clerk", "name": "c", "message": {PAYMENT}}}')

    assert await (await relay.attach("payer:1")).result(PATIENCE) == LONG
    assert model.requests[0].messages[0].text == f'{{"amount":"{LONG}"}}'
