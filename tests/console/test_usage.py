import pytest
import pytest_asyncio
from playwright.async_api import expect

from relay_actors import AgentContext, Relay, Usage

pytestmark = pytest.mark.asyncio(loop_scope="session")


@pytest_asyncio.fixture(loop_scope="session")
async def relay(server, namespace, tmp_path):
    async with Relay(server.url, namespace=namespace, archive=f"sqlite:///{tmp_path}/archive.db") as relay:
        yield relay


async def test_the_chart_and_the_table_say_what_each_group_cost(app, console, page, relay, serve):
    @app.agent("spender")
    async def spender(ctx: AgentContext, size: int) -> None:
        await ctx.spend(Usage(input_tokens=1000 * size, usd=size), model=f"model-{size}")

    await serve()
    for size in range(1, 7):
        await (await relay.spawn(spender, size, tenant="acme", labels={"team": f"<b>{size % 2}"})).wait_for_exit()

    await console.open("usage")
    await expect(page.locator("figcaption")).to_contain_text("model-3 $3.00(others) $3.00in 30 days")
    await expect(page.locator("tbody tr").first).to_have_text("model-66,00000$6.00")
    await page.get_by_label("Group by", exact=True).select_option("tenant")
    await expect(page.locator("tbody tr")).to_have_text(["acme21,00000$21.00"])
    await page.get_by_label("Group by label").fill("team")
    await expect(page.locator("tbody td:first-child")).to_have_text(["<b>0", "<b>1"])
    await page.get_by_label("Tenant").fill("zeta")
    await expect(page.get_by_text("Nothing spent")).to_be_visible()
