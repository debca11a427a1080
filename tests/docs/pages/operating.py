import asyncio

from relay_actors import Action, App, Relay, Worker

app = App()
outages, charges = {"mail"}, []


def charge(amount: int) -> str:
    charges.append(amount)
    return "paid"


def mail(text: str) -> None:
    if outages:
        raise ConnectionError("the mail server is away")


@app.action("mail.send", retries=1, backoff=0.01)
async def send(ctx, text: str) -> None:
    mail(text)


@app.agent("invoice")
async def invoice(ctx, amount: int) -> None:
    await ctx.step("mail", mail, await ctx.step("charge", charge, amount))


@app.agent("refund")
async def refund(ctx) -> bool:
    return await ctx.ask("Refund 40 euros?")


@app.agent("order")
async def order(ctx) -> bool:
    return await (await ctx.spawn(refund, name="refund-7")).result()


async def walk(page):
    async with Relay() as relay, Worker(app, relay, linger=0):
        ordered = await relay.spawn(order, name="order-7")
        await relay.once(refund.idle(), after="oldest")
        await ordered.wait_for_idle()
        await (await relay.spawn(invoice, 40, name="invoice-3")).wait_for_exit()
        await relay.invoke(Action("crm.sink"))
        await asyncio.gather(relay.call(send, "Welcome"), return_exceptions=True)

        await page.run("show invoice-3")
        assert await ordered.result() is True
        outages.clear()
        await page.run_rest()
        assert (await (await relay.attach("invoice-3")).wait_for_exit()).cause == "completed"
        assert charges == [40]
