import asyncio
import re

import pytest
from playwright.async_api import expect

from relay_actors import ActionContext, ActionFailed, AgentContext, App, Worker
from tests.console.support import READ_ONLY_TOKEN, TOKEN, middle_of, refresh

pytestmark = pytest.mark.asyncio(loop_scope="session")


def echo(value: int) -> int:
    return value


async def test_signing_in_and_the_empty_and_error_states(console, page):
    await page.goto(f"{console.url}#/dead-letters")
    await page.get_by_label("Token").fill("wrong")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("does not accept")
    await page.keyboard.type(TOKEN)
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("No dead letters")).to_be_visible()
    for section, text in {"agents": "No agents yet", "chat": "Nothing to chat with", "constructor": "No such"}.items():
        await console.open(section)
        await expect(page.get_by_role("main")).to_contain_text(text)

    await console.stop_gateway()
    await console.open()
    await expect(page.get_by_role("alert")).to_contain_text("The gateway does not answer")
    await console.start_gateway()
    await expect(page.get_by_text("No workers")).to_be_visible()
    await expect(page.get_by_role("alert")).to_have_count(0)

    await page.get_by_role("button", name="Sign out").click()
    await page.reload()
    await expect(page.get_by_label("Token")).to_be_visible()


async def test_an_agent_is_found_watched_retried_and_released(app, console, page, relay, serve):
    outages = [ConnectionError("the bank is down")]

    def charge() -> None:
        if outages:
            raise outages.pop()

    @app.agent("order")
    async def order(ctx: AgentContext) -> None:
        await ctx.step("reserve", echo, 1)
        await ctx.step("charge", charge)
        await ctx.receive()

    await serve()
    await (await relay.spawn(order, None, name="order-1")).wait_for_exit()
    await (await relay.spawn(order, None, name="order-2")).wait_for_idle()
    await console.open("agents")
    names = page.get_by_role("table").get_by_role("link")
    await expect(names).to_have_text(["order-2", "order-1"])
    await page.get_by_label("State").select_option("parked")
    await expect(names).to_have_text(["order-2"])
    await page.get_by_label("State").select_option("failed")
    await expect(names).to_have_text(["order-1"])
    await page.get_by_label("State").select_option("")
    await expect(names).to_have_count(2)
    await page.get_by_role("searchbox").fill("R-1")
    await expect(names).to_have_text(["order-1"])
    await page.reload()
    await names.click()

    await expect(page.get_by_role("region", name="Why it ended")).to_contain_text("the bank is down")
    await expect(page.locator(".timeline .failed .brief")).to_have_text(["charge", "failed"])
    reserve = page.locator(".timeline li", has_text="reserve")
    await expect(reserve).to_contain_text("Not recorded")
    await page.get_by_role("button", name="Retry").click()
    await expect(page.get_by_role("region", name="Waiting for")).to_contain_text("a message")
    await expect(page.locator(".timeline .open")).to_contain_text("for a message")
    await expect(page.locator(".timeline .failed")).to_have_count(0)
    await expect(page.locator(".timeline .kept summary")).to_have_text([re.compile("reservekept$")])
    await expect(page.locator(".timeline .earlier .brief")).to_contain_text("the bank is down")

    retried = await relay.attach("order-1")
    await page.get_by_role("button", name="Release").click()
    await page.go_back()
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await page.go_forward()
    assert (await retried.status()).state == "parked"
    await page.get_by_role("button", name="Release").click()
    await page.get_by_role("dialog").get_by_role("button", name="Release").click()
    assert (await retried.wait_for_exit(30)).cause == "released"
    await expect(page.locator(".timeline .open")).to_have_count(0)


async def test_among_many_agents_any_is_found_and_a_new_chat_is_listed(app, console, page, relay):
    @app.agent("chat")
    async def chat(ctx: AgentContext) -> None:
        pass

    async with Worker(app, relay):
        await (await relay.spawn(chat, None, name="zz-the-oldest")).wait_for_exit()
    await asyncio.gather(*(relay.spawn(chat, None, name=f"chat-{number:03}") for number in range(600)))
    await relay.spawn(chat, None, name="zz-the-newest")

    await console.open("agents")
    names = page.get_by_role("table").get_by_role("link")
    await expect(names.first).to_have_text("zz-the-newest")
    for search, found in {"OLDE": ["zz-the-oldest"], "chat-599 ": ["chat-599"], "zz*": ["newest", "oldest"]}.items():
        await page.get_by_role("searchbox").fill(search)
        await expect(names).to_have_count(len(found))
        await expect(names).to_contain_text(found)
    await console.open("chat")
    await expect(page.get_by_role("navigation", name="Chats")).to_contain_text("zz-the-newest")


async def test_a_blocked_agent_is_resumed(console, page, relay, serve):
    def release(argument):
        app = App()

        @app.agent("order")
        async def order(ctx: AgentContext) -> str:
            await ctx.step("reserve", echo, argument)
            return (await ctx.receive()).data

        return app

    async with Worker(release(1), relay):
        agent = await relay.spawn("order", None, name="order-1")
        await agent.wait_for_idle()
    async with Worker(release(2), relay):
        before = await relay.cursor()
        await agent.send("shipped")
        await relay.once(agent.blocked(), 30, after=before)
    await serve(release(1))

    await console.open("agents", "order-1")
    await expect(page.get_by_role("region", name="Why it is blocked")).to_contain_text("reserve")
    await page.get_by_role("button", name="Resume").click()
    await expect(page.get_by_role("region", name="Result")).to_contain_text("shipped")


async def test_the_overview_names_what_is_wrong_and_links_to_it(app, console, page, relay, serve):
    @app.action("charge")
    async def charge(ctx: ActionContext) -> None:
        raise ConnectionError("the bank is down")

    @app.agent("order")
    async def order(ctx: AgentContext) -> None:
        await ctx.call(charge)

    async with Worker(app, relay):
        await (await relay.spawn(order, None, name="order-1")).wait_for_exit()
    await relay.spawn(order, None)
    await console.open()
    await expect(page.get_by_role("region", name="Needs attention")).to_contain_text("No worker serves order, and 1")
    await expect(page.locator(".tile.bad").first).to_have_text("Workers 0")
    await expect(page.get_by_role("region", name="Backlog")).to_contain_text("Lag")
    failures = page.get_by_role("region", name="Recent failures").get_by_role("listitem")
    await expect(failures).to_have_count(2)
    call = failures.filter(has_text="charge called by order-1")
    await expect(call).to_contain_text("ConnectionError: the bank is down")

    await serve()
    for number in range(2, 9):
        await (await relay.spawn(order, None, name=f"order-{number}")).wait_for_exit()
    latest = [f"order-{number}" for number in range(8, 3, -1)]
    await expect(failures.filter(has_not_text="called by").get_by_role("link")).to_have_text(latest)
    await failures.filter(has_text="charge called by order-8").get_by_role("link").click()
    await expect(page.get_by_role("region", name="Why it ended")).to_be_visible()


async def test_a_dead_letter_is_redriven_or_discarded_as_it_was_read(app, console, page, relay, serve):
    mended, charged = False, []

    @app.action("charge", retries=1, backoff=0)
    async def charge(ctx: ActionContext, amount: int) -> None:
        assert mended
        charged.append(amount)

    await serve()
    for amount in range(80, 84):
        with pytest.raises(ActionFailed):
            await relay.call(charge, amount)
    mended, letters = True, (await relay.dead_letters()).items
    await console.open()
    await page.get_by_role("link", name="4 dead letters").click()
    cards, dialog = page.get_by_role("article"), page.get_by_role("dialog")

    aim = await middle_of(cards.nth(0).get_by_role("button", name="Redrive"))
    await page.mouse.click(*aim)
    await expect(cards.nth(0)).to_contain_text("Sent again")
    await expect(page.get_by_role("link", name="Dead letters 3")).to_be_visible()
    await page.mouse.click(*aim)

    await cards.nth(1).get_by_role("button", name="Discard").click()
    await expect(dialog).to_contain_text(re.compile(f"Discard this call of charge.*{letters[1].payload}"))
    await (await relay.redrive(letters[1])).result()
    await dialog.get_by_role("button", name="Discard").click()
    await expect(dialog).to_have_count(0)
    await expect(cards.nth(1)).to_contain_text("Already gone")

    await cards.nth(2).get_by_role("button", name="Discard").click()
    await dialog.get_by_role("button", name="Discard").click()
    await expect(cards.nth(2)).to_contain_text("Discarded")
    await expect(cards.nth(2)).to_be_focused()
    assert charged == [each.payload for each in letters[:2]]
    assert (await relay.dead_letters()).items == letters[3:]


async def test_a_gateway_that_hangs_is_told_of_once_and_in_view(console, page):
    await page.clock.install()
    await console.open("dead-letters", token=TOKEN + "\u200b…")
    await expect(page.get_by_text("No dead letters")).to_be_visible()
    held = []
    await page.route("**/api/**", lambda route: held.append(route))
    await refresh(page)
    await page.clock.run_for(4000)
    await expect(page.get_by_role("alert")).to_have_text([re.compile("slow to answer")])
    await expect(page.get_by_role("main").get_by_role("alert")).to_have_count(0)
    await page.unroute_all()
    await refresh(page)
    await expect(page.get_by_role("alert")).to_have_count(0)


async def test_on_a_phone_a_read_only_token_sees_all_and_can_press_nothing(app, console, page, relay, serve):
    name = "a-long-name-" + "x" * 200

    @app.agent("clerk")
    async def clerk(ctx: AgentContext) -> bool:
        return await ctx.ask("Ship " + "y" * 300)

    await serve()
    await (await relay.spawn(clerk, None, name=name)).wait_for_idle()
    await page.set_viewport_size({"width": 360, "height": 700})
    await console.open(token=READ_ONLY_TOKEN)
    assert READ_ONLY_TOKEN not in page.url

    changing = page.get_by_role("button", name=re.compile("^(Yes|No|Pause|Cancel|Release|Send)$"))
    await expect(page.get_by_role("link", name="Chat")).to_be_in_viewport(ratio=1)
    for place, buttons in {("questions",): 2, ("agents",): 0, ("agents", name): 5, ("chat", name): 2}.items():
        await console.open(*place)
        await expect(page.get_by_role("main")).to_contain_text("Ship y")
        await expect(changing.and_(page.locator(":disabled"))).to_have_count(buttons)
        await expect(changing).to_have_count(buttons)
        assert await page.get_by_role("main").evaluate("main => main.scrollWidth") <= 360, place


async def test_stateful_actors_are_found_by_their_kind(app, console, page, relay, serve):
    look = app.actor("shelf", state=dict).action("look")(lambda ctx: None)

    @app.agent("order")
    async def order(ctx: AgentContext) -> None:
        await ctx.call(look.key("top"))

    await serve()
    await (await relay.spawn(order, None)).wait_for_exit()
    await console.open("agents")
    await page.get_by_label("Kind").select_option("shelf")
    await expect(page.get_by_role("table").get_by_role("link")).to_have_text(["shelf/top"])
    await page.get_by_role("link", name="shelf/top").click()
    await expect(page.get_by_role("region", name="Timeline")).to_be_visible()
    await expect(page.get_by_role("main").get_by_role("button")).to_have_text(["Delete"])
    await console.confirm("Delete")
    await expect(page.get_by_text("No agent is called shelf/top")).to_be_visible()
