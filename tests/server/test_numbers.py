"""A number in an input reaches the handler with all its digits."""

from decimal import Decimal

from pydantic import BaseModel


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
