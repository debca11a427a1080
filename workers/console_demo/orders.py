"""Orders without end. By its number, one is declined, one asks a person, and one leaves a dead letter."""

import asyncio
import random
from typing import Literal

from pydantic import BaseModel, Field

from relay_actors import ActionCompleted, ActionContext, AgentContext, App, ListenerContext

ORDERS_A_RUN = 20

app = App()


class Order(BaseModel):
    number: int
    total: int


class Review(BaseModel):
    decision: Literal["ship", "cancel"]
    discount: int = Field(0, ge=0, le=30, description="Per cent off the total")
    note: str = Field("", description="For the customer")


async def work(about: float) -> None:
    await asyncio.sleep(about * random.uniform(0.5, 1.5))


@app.action("payments.charge", concurrency=2)
async def charge(ctx: ActionContext, order: Order) -> int:
    await work(1.5)
    if order.number % 9 == 0:
        raise ValueError("the card was declined")
    return order.total


@app.listener(charge.completed(), group="receipts")
async def send_receipt(ctx: ListenerContext, event: ActionCompleted[Order, int]) -> None:
    if event.input.number % 100 == 2:
        raise ConnectionError(f"the mail server refused the receipt for order {event.input.number}")


@app.agent("shipment", retention=3600)
async def shipment(ctx: AgentContext, order: Order) -> str:
    await ctx.step("pack", work, 2)
    await ctx.sleep(3)
    await ctx.step("hand to the carrier", work, 1)
    return f"parcel-{order.number}"


@app.agent("order", retention=3600)
async def fulfil(ctx: AgentContext, order: Order) -> str:
    await ctx.step("reserve stock", work, 1)
    if order.number % 60 == 3:
        review = await ctx.ask(f"Order {order.number} is unusual. What now?", type=Review, details=order, timeout=900)
        if review.decision == "cancel":
            return "Cancelled"
        order.total -= order.total * review.discount // 100
    if order.number % 60 == 5 and not await ctx.ask(f"Ship order {order.number} to a new address?", timeout=900):
        return "Cancelled"
    await ctx.call(charge, order)
    parcel = await ctx.spawn(shipment, order, name=f"shipment-{order.number}")
    return f"Shipped as {await parcel.result()}"


@app.agent("shop")
async def shop(ctx: AgentContext, first: int) -> None:
    for number in range(first, first + ORDERS_A_RUN):
        await ctx.spawn(fulfil, Order(number=number, total=20 + number * 37 % 180), name=f"order-{number}")
        await ctx.sleep(0.3 if number < 10 else 0.5 + number % 5)
    await ctx.continue_as_new(first + ORDERS_A_RUN)
