import re

import pytest
from playwright.async_api import expect

from tests.console.test_timeline import rows
from tests.frameworks.provider import USAGE, Provider, script
from tests.frameworks.with_pydantic_ai import build, durable_agent

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_frameworks_tools_live_text_and_usage_show_with_no_more_code(app, console, page, serve):
    async def weather(city: str) -> str:
        return f"cold in {city}"

    async with Provider() as provider:
        durable_agent(app, "helper", build(provider.url, more=[weather]), chat=True)
        await serve()
        await console.open("chat")
        await console.say(script([("weather", {"city": "Oslo"})], "Take a| coat"))

        await expect(page.locator("[role=log] .bubble").last).to_have_text("Take a")  # The stream stalls there.
        await page.get_by_role("link", name="Timeline").click()
        await rows(page, "tool").locator("summary").click()
        await expect(rows(page, "tool")).to_contain_text(re.compile("weather.*cold in Oslo", re.DOTALL))
        await expect(page.locator(".card", has_text="Input tokens")).to_contain_text(
            f"Input tokens{USAGE[0]}Output tokens{USAGE[1]}"
        )
