"""Schedules, limits and tenants, and holding or ending an agent."""

import re

import pytest
from playwright.async_api import expect

from relay_actors import ActionFailed, AgentContext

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
