"""Schedules, limits and tenants, and holding or ending an agent."""

import pytest
from playwright.async_api import expect

from relay_actors import AgentContext

pytestmark = pytest.mark.asyncio(loop_scope="session")


@pytest.fixture
def clerk(app):
    @app.agent("clerk")
    async def clerk(ctx: AgentContext, question: str) -> bool:
        return await ctx.ask(question)

    return clerk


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
