"""Schedules, limits and tenants, and holding or ending an agent."""

import re

import pytest
from playwright.async_api import expect

from relay_actors import ActionFailed, AgentContext, Budget, Limit, Usage
from tests.console.support import ACME_TOKEN

pytestmark = pytest.mark.asyncio(loop_scope="session")


@pytest.fixture
def clerk(app):
    @app.agent("clerk")
    async def clerk(ctx: AgentContext, question: str) -> bool:
        return await ctx.ask(question)

    return clerk


async def test_lists_are_narrowed_by_tenant_and_labels(app, console, page, relay, serve, clerk):
    @app.action("charge", retries=1, backoff=0)
    async def charge(ctx, name: str) -> None:
        raise ValueError(name)

    await serve()
    for name, tenant, city in [("one", "acme", "Oslo, Norway"), ("two", "acme", "Lund"), ("three", "other", "Lund")]:
        marks = {"tenant": tenant, "labels": {"city": city, "plan": "gold"}}
        await (await relay.spawn(clerk, name, name=name, **marks)).wait_for_idle()
        with pytest.raises(ActionFailed):
            await relay.call(charge, name, **marks)

    for section, items in {"agents": "tbody tr", "questions": "article", "dead-letters": "article"}.items():
        await console.open(section)
        await expect(page.locator(items)).to_have_count(3)
        await page.get_by_label("Tenant").fill("acme")
        await expect(page.locator(items)).to_have_count(2)
        await page.get_by_label("Labels").fill("city=Oslo, Norway, plan=gold")
        await expect(page.locator(items)).to_have_text([re.compile("one")])
    await page.get_by_role("link", name="city=Oslo").click()
    await expect(page.locator("tbody tr")).to_have_text([re.compile("^one")])


async def test_a_schedule_is_paused_and_removed(console, page, relay, clerk):
    await relay.schedule("nightly", "0 3 * * *", clerk, "Close the books?", timezone="Europe/Oslo")
    await console.open("schedules")
    card = page.get_by_role("article", name="nightly")
    await expect(card).to_contain_text("0 3 * * * Europe/Oslo")
    await card.get_by_role("button", name="Pause").click()
    await expect(card.get_by_role("button", name="Resume")).to_be_visible()
    assert [each.paused for each in await relay.schedules()] == [True]
    await card.get_by_role("button", name="Remove").click()
    await page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    await expect(page.get_by_text("No schedules")).to_be_visible()


async def test_a_tree_is_paused_resumed_cancelled_and_deleted(app, console, page, relay, serve, clerk):
    undone = []

    @app.agent("order")
    async def order(ctx: AgentContext) -> None:
        try:
            await (await ctx.spawn(clerk, "Ship?", name="child")).result()
        finally:
            await ctx.step("undo", lambda: undone.append(ctx.name))

    await serve()
    agent = await relay.spawn(order, None, name="order-1")
    await console.open("agents", "order-1")
    await expect(page.get_by_role("region", name="Tree")).to_contain_text("childparked")
    await page.get_by_role("button", name="Pause").click()
    await expect(page.get_by_role("button", name="Resume")).to_be_visible()
    await console.open()
    await page.get_by_role("link", name="2 paused agents").click()
    await page.get_by_role("link", name="child").click()
    waits = page.get_by_role("region", name="Waiting for")
    await expect(waits).to_contain_text("the pause of order-1")
    await expect(page.get_by_role("button", name=re.compile("Pause|Resume"))).to_have_count(0)
    await waits.get_by_role("link").click()
    await page.get_by_role("button", name="Resume").click()
    await expect(page.locator(".timeline li", has_text="unpaused")).to_contain_text("by ops")

    await page.get_by_role("button", name="Cancel").click()
    await page.get_by_label("Reason").fill("sold out")
    await page.get_by_role("button", name="Cancel the agent").click()
    await expect(page.locator(".timeline .brief")).to_contain_text(["sold out", "undo", "released by ops"])
    assert ((await agent.wait_for_exit(30)).cause, undone) == ("released", ["order-1"])
    await console.confirm("Delete")
    await expect(page.get_by_text("No agent is called order-1")).to_be_visible()
    assert list(await relay.agents()) == []


async def test_a_dialog_does_not_end_a_later_run_of_the_name(console, page, relay, serve, clerk):
    await serve()
    await relay.spawn(clerk, "First?", name="desk")
    await console.open("agents", "desk")
    await page.get_by_role("button", name="Release").click()
    second = await relay.spawn(clerk, "Second?", name="desk", if_exists="replace")
    await page.get_by_role("dialog").get_by_role("button", name="Release").click()
    await expect(page.get_by_text("started again meanwhile")).to_be_visible()
    assert (await second.status()).state != "exited"

    await expect(page.get_by_role("region", name="Details")).to_contain_text(second.generation)
    await console.confirm("Release")
    assert (await second.wait_for_exit(30)).cause == "released"


async def test_the_overview_names_the_limit_that_a_tenant_waits_for(app, console, page, relay, serve):
    @app.agent("ticket", limit=Limit("tickets", concurrency=5, per_tenant=True))
    async def ticket(ctx: AgentContext) -> None:
        pass

    await serve()
    await relay.set_limit("tickets", tenant="acme", concurrency=0)
    await relay.spawn(ticket, None, name="held", tenant="acme")
    await console.open()
    first = page.get_by_role("region", name="Limits").locator("tbody tr").first
    await expect(first).to_contain_text("tickets acme full0 of 0")
    troubles = page.get_by_role("region", name="Needs attention")
    await expect(troubles).to_contain_text("The limit tickets is full for acme, with 1 queued.")
    await troubles.get_by_role("link", name="acme").click()
    await page.get_by_role("link", name="held").click()
    await expect(page.get_by_role("region", name="Waiting for")).to_contain_text("room under the limit tickets")


async def test_one_that_its_budget_has_paused_is_resumed_with_a_larger_one(app, console, page, relay, serve):
    @app.agent("spender")
    async def spender(ctx: AgentContext) -> str:
        await ctx.spend(Usage(input_tokens=20))
        await ctx.step("more", lambda: None)
        return "went on"

    await serve()
    await relay.spawn(spender, None, name="spender", budget=Budget(tokens=10, on_exceeded="pause"))
    await console.open("agents", "spender")
    await expect(page.get_by_role("region", name="Waiting for")).to_contain_text("a larger budget for spender")
    await page.get_by_role("button", name="Resume…").click()
    await page.get_by_label("New budget in tokens").fill("100")
    await page.get_by_role("dialog").get_by_role("button", name="Resume").click()
    await expect(page.get_by_role("region", name="Result")).to_contain_text("went on")


async def test_a_tenant_sees_and_starts_only_its_own(app, console, page, relay, serve, clerk):
    await serve()
    for tenant in ("acme", "other"):
        await (await relay.spawn(clerk, f"Of {tenant}?", name=f"{tenant}-1", tenant=tenant)).wait_for_idle()
    await console.open(token=ACME_TOKEN)
    await expect(page.get_by_role("table").get_by_role("link")).to_have_text(["acme-1"])
    await expect(page.get_by_role("link", name=re.compile("Questions|Overview"))).to_have_text(["Questions 1"])
    await console.open("agents", "acme-1")
    await expect(page.get_by_role("region", name="Tree")).to_contain_text("acme-1")
    await expect(page.get_by_role("region", name="Timeline")).to_contain_text("Of acme?")
    await expect(page.get_by_role("alert")).to_have_count(0)
    await console.open("agents", "other-1")
    await expect(page.get_by_text("No agent is called other-1")).to_be_visible()

    await console.open("chat")
    await console.say("Mine?")
    await expect(page.get_by_role("article", name="Mine?")).to_be_visible()
    assert len(await relay.agents(tenant="acme")) == 2
