"""An agent's page: its timeline and tree, and starting it again."""

import asyncio
import re
from contextlib import suppress

import pytest
from playwright.async_api import expect

from relay_actors import ActionContext, ActionFailed, AgentContext, App, Budget, Usage
from tests.faults.support import eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")


def length(text: str) -> int:
    return len(text)


def rows(page, label):
    return page.locator(".timeline li", has=page.locator(".label", has_text=re.compile(f"^{label}$")))


async def test_each_row_has_its_own_arguments_and_outcome(console, page, relay, serve):
    app, third_failed = App(record_arguments=True), asyncio.Event()

    @app.action("check")
    async def check(ctx: ActionContext, text: str) -> str:
        if text.endswith("3"):
            raise ValueError("the third is bad")
        await third_failed.wait()
        return f"ok {text[-1]}"

    @app.agent("child")
    async def child(ctx: AgentContext) -> None:
        raise KeyError("no such shelf")

    @app.agent("order")
    async def order(ctx: AgentContext) -> None:
        await ctx.step("long", length, "x" * 500)
        await ctx.options(id="short").step("short", length, "abc")
        await asyncio.gather(*(ctx.call(check, "x" * 300 + each) for each in "123"), return_exceptions=True)
        for each in "43":
            with suppress(ActionFailed):
                await (await ctx.invoke(check, each)).result()
        await (await ctx.spawn(child, None, name="packer")).wait_for_exit()
        await ctx.step("ship", asyncio.sleep, 3600)

    await serve(app)
    agent = await relay.spawn(order, None, name="..")
    await anext(event async for event in agent.events() if event.type == "operation.failed")
    third_failed.set()
    await eventually(agent.status, lambda status: [wait.subject for wait in status.waiting_on] == ["ship"])
    await (await relay.acting_as("ada").attach("..")).release()
    await console.open("agents", "..")

    await expect(rows(page, "call")).to_have_class(["done", "done", "failed"])
    await expect(rows(page, "call")).to_contain_text(["ok 1", "ok 2", "the third is bad"])
    await expect(rows(page, "invoke")).to_contain_text(["ok 4", "the third is bad"])
    await expect(rows(page, "spawn")).to_contain_text("failed: KeyError: 'no such shelf'")
    steps = [re.compile('Arguments, cut short\\["x+…Value'), re.compile(r'Arguments\[\s+"abc"\s+\]'), "cut short"]
    await expect(rows(page, "step")).to_contain_text(steps)
    await expect(rows(page, "exited")).to_contain_text("released by ada")
    await rows(page, "spawn").locator("summary").click()
    await rows(page, "spawn").get_by_role("link", name="packer").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("packer")


async def test_a_large_tree_shows_the_living(app, console, page, relay, serve):
    @app.agent("child")
    async def child(ctx: AgentContext, stays: bool) -> None:
        if stays:
            await ctx.receive()

    @app.agent("batch")
    async def batch(ctx: AgentContext) -> None:
        children = [await ctx.spawn(child, each == 10, name=f"child-{each:02}") for each in range(40)]
        for each in [*children[11:], *children[:10]]:
            await each.wait_for_exit()
        await ctx.spawn(child, True, name="child-99")
        await ctx.receive()

    await serve()
    agent = await relay.spawn(batch, None)
    await eventually(lambda: relay.agents(parent=agent.name, status="parked"), lambda found: len(found) == 2)
    await console.open("agents", agent.name)
    await expect(page.locator(".tree ul .badge").nth(1)).to_have_text("parked")
    assert set((await page.locator(".tree ul a").all_text_contents())[:2]) == {"child-10", "child-99"}


@pytest.mark.parametrize(
    ("limit", "field"), [({"budget": Budget(tokens=10)}, "New budget in tokens"), ({"deadline": 0.05}, "New deadline")]
)
async def test_a_retry_asks_for_more_of_what_ran_out(app, console, page, relay, serve, limit, field):
    @app.agent("writer")
    async def writer(ctx: AgentContext) -> str:
        await ctx.spend(Usage(output_tokens=20))
        await ctx.sleep(0.2)
        return "an essay"

    await serve()
    agent = await relay.spawn(writer, None, **limit)
    assert (await agent.wait_for_exit()).cause in limit
    await console.open("agents", agent.name)
    await page.get_by_role("button", name="Retry").click()
    await page.get_by_label(field).fill("600")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("region", name="Result")).to_contain_text("an essay")


async def test_a_fork_from_a_step_is_set_beside_its_source(app, console, page, relay, serve):
    weighed = []

    def weigh() -> int:
        weighed.append(2)
        return 2

    @app.agent("quote")
    async def quote(ctx: AgentContext) -> int:
        return await ctx.step("weigh", weigh) * await ctx.step("price", length, "fiver")

    await serve()
    await (await relay.spawn(quote, None, name="first")).wait_for_exit()
    await console.open("agents", "first")
    await rows(page, "step").last.locator("summary").click()
    await page.get_by_role("button", name="Fork from here").click()
    dialog = page.get_by_role("dialog", name="Fork first at step “price”")
    await dialog.get_by_label("Name").fill("first")
    await dialog.get_by_label("Outcome").fill("7")
    await dialog.get_by_role("button", name="Fork").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("first")
    await dialog.get_by_label("Name").fill("second")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("region", name="Result")).to_contain_text("14")
    assert weighed == [2]

    await page.get_by_role("link", name="Compare").click()
    await expect(page.get_by_role("region", name="They first differ").locator("pre")).to_have_text(["5", "7"])
    await expect(page.get_by_role("row", name="Result")).to_have_text("Result1014")
    await expect(page.locator(".marked .brief")).to_have_text(["price", "price"])
