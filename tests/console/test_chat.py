import asyncio
import re
from collections import defaultdict

import pytest
from playwright.async_api import expect
from pydantic import BaseModel

from relay_actors import AgentContext
from relay_actors.llm import ModelError, agent_tool, llm_agent
from tests.console.support import Puppet, middle_of, refresh, set_hidden

pytestmark = pytest.mark.asyncio(loop_scope="session")

BUBBLES = "[role=log] .bubble"
SPINNERS = "[data-state=running]:visible, .working:visible"


class Errand(BaseModel):
    description: str


@pytest.fixture
def outcomes():
    """For each errand, a future that ends it."""
    return defaultdict(asyncio.Future)


@pytest.fixture
def model(app, outcomes):
    async def outcome_of(description: str) -> str:
        return await outcomes[description]

    async def pay(amount: int) -> str:
        return "paid"

    @app.agent("helper")
    async def helper(ctx: AgentContext, errand: Errand) -> str:
        return await ctx.step("work", outcome_of, errand.description)

    model = Puppet()
    llm_agent(app, "chat", chat=True, adapter=model, tools=[helper, pay], approve=["pay"], input=str, parallel=True)
    return model


def errands(*descriptions):
    return [("helper", {"description": each}) for each in descriptions]


def subagent(page, description):
    return page.locator(".subagent", has_text=description)


async def test_a_subagents_bubble_appears_at_once_ends_in_place_and_its_result_follows(
    console, page, serve, model, outcomes
):
    await serve()
    await console.open("chat")
    await console.say("Plan a trip")
    model.write("Let me ")
    await expect(page.locator(BUBBLES)).to_have_text(["Plan a trip", "Let me"])
    model.write("ask.")
    model.finish(*errands("trains", "hotels"))
    for each in ("trains", "hotels"):
        await expect(subagent(page, each)).to_contain_text("Sub-agent started")
    trains = await subagent(page, "trains").element_handle()

    await console.say("And back")
    await expect(page.locator(".pending")).to_have_text("And backQueued")

    outcomes["trains"].set_result("The 9:15")
    await expect(page.locator(BUBBLES).last).to_contain_text("The 9:15")
    assert "Sub-agent done" in await trains.inner_text()
    await expect(subagent(page, "hotels")).to_have_attribute("data-state", "running")

    outcomes["hotels"].set_exception(ValueError("all full"))
    await expect(subagent(page, "hotels")).to_have_text(re.compile("Sub-agent failed.*all full"))
    for reply in ("Take the train.", "The same way."):
        model.write(reply)
        model.finish()
    await expect(page.locator(".bubble:not(.subagent)")).to_have_text(
        ["Plan a trip", "Let me ask.", re.compile("The 9:15$"), "Take the train.", "And back", "The same way."]
    )
    await expect(page.locator(".subagent")).to_have_count(2)
    await expect(page.locator(SPINNERS)).to_have_count(0)


async def test_a_reload_in_mid_run_rebuilds_the_chat_and_leaves_no_stale_spinner(console, page, serve, model, outcomes):
    await serve()
    await console.open("chat")
    await console.say("Plan a trip")
    model.finish(*errands("trains", "hotels"))
    outcomes["trains"].set_result("The 9:15")
    await expect(page.locator(BUBBLES)).to_have_count(4)
    before = await page.locator(BUBBLES).all_text_contents()

    await page.reload()
    await expect(page.locator(BUBBLES)).to_have_text(before)
    await expect(page.locator("[data-state=running]")).to_contain_text("hotels")

    outcomes["hotels"].set_result("The inn")
    model.write("All ")
    await expect(page.locator(BUBBLES).last).to_have_text("All")
    await page.reload()
    model.write("booked.")
    model.finish()
    await expect(page.locator(BUBBLES).last).to_have_text("All booked.")
    await expect(page.locator(BUBBLES)).to_have_count(6)
    await expect(page.locator(SPINNERS)).to_have_count(0)


async def test_an_exit_ends_what_was_open_and_a_message_starts_afresh(console, page, relay, serve, model):
    await serve()
    await console.open("chat", "trip")
    await console.say("Plan a trip")
    model.finish(*errands("trains"))
    await expect(subagent(page, "trains")).to_be_visible()
    await console.say("Never mind")
    await expect(page.locator(".pending")).to_contain_text("Queued")

    await (await relay.attach("trip")).release()
    await expect(page.locator(".unsent")).to_contain_text("Never mindThe agent exited before it took this.")
    await expect(subagent(page, "trains")).to_contain_text("Sub-agent failed")
    await expect(page.locator(SPINNERS)).to_have_count(0)

    model.write("Fine.")
    model.finish()
    await page.get_by_role("button", name="Send again").click()
    await expect(page.locator(".bubble")).to_have_text(["Never mind", "Fine."])


async def test_the_chat_goes_on_through_a_restart_of_the_gateway_with_nothing_lost_or_doubled(
    console, page, serve, model
):
    await serve()
    await console.open("chat")
    await console.say("Count")
    model.write("one ")
    await expect(page.locator(BUBBLES).last).to_have_text("one")

    await console.stop_gateway()
    model.write("two")
    model.finish()
    await console.say("Again")
    await expect(page.locator(".unsent")).to_contain_text("Not confirmed")
    await expect(page.get_by_role("alert")).to_contain_text("The gateway does not answer")
    await console.start_gateway()
    await page.get_by_role("button", name="Send again").click()
    await expect(page.locator(".bubble")).to_have_text(["Count", "one two", "Again"])
    await expect(page.get_by_role("alert")).to_have_count(0)


async def test_a_question_is_answered_in_the_chat_and_a_failed_reply_is_taken_back(console, page, serve, model):
    await serve()
    await console.open("chat")
    await console.say("Pay")
    model.finish(("pay", {"amount": 9}))
    await page.get_by_role("button", name="Yes").click()
    await expect(page.get_by_role("article")).to_contain_text("ops answered: Yes")

    model.write("It is pa")
    await expect(page.locator(BUBBLES).last).to_have_text("It is pa")
    model.break_off(ModelError("overloaded", 400))
    await expect(page.locator(BUBBLES)).to_have_text(["Pay", re.compile("overloaded")])
    await expect(page.locator(SPINNERS)).to_have_count(0)


async def test_the_first_message_reaches_an_agent_that_takes_no_input(app, console, page, serve):
    @app.agent("echo")
    async def echo(ctx: AgentContext) -> None:
        while message := await ctx.receive():
            await ctx.reply(message, message.data.upper())

    await serve()
    await console.open("chat")
    await console.say("hello")
    await expect(page.locator(".bubble")).to_have_text(["hello", "HELLO"])


async def test_stop_ends_the_turn_and_a_background_subagent_reports_later(app, console, page, serve):
    @app.agent("scout")
    async def scout(ctx: AgentContext, errand: Errand) -> str:
        await ctx.step("look", found.wait)
        return "The 9:15"

    model, found = Puppet(), asyncio.Event()
    llm_agent(app, "chat", chat=True, adapter=model, tools=[agent_tool(scout, background=True)])
    await serve()
    await console.open("chat")
    await console.say("Plan a trip")
    model.finish(("scout", {"description": "trains"}))
    model.write("Meanwhile, ")
    await expect(page.locator(BUBBLES).last).to_have_text("Meanwhile,")
    stop = page.get_by_role("button", name="Stop")
    await stop.click()
    await expect(page.locator(".note")).to_have_text("Stopped")
    await expect(stop).to_have_count(0)
    await expect(page.get_by_role("textbox", name="Message")).to_be_focused()
    await expect(subagent(page, "trains")).to_have_attribute("data-state", "running")

    model.write("Take the train.")
    model.finish()
    found.set()
    said = ["Plan a trip", "Meanwhile,", re.compile("The 9:15$"), "Take the train."]
    await expect(page.locator(".bubble:not(.subagent)")).to_have_text(said)
    await expect(page.locator(SPINNERS)).to_have_count(0)


async def test_a_message_that_steers_shares_its_turn(app, console, page, serve):
    def look() -> str:
        return "a timetable"

    model = Puppet()
    llm_agent(app, "chat", chat=True, adapter=model, tools=[look], busy="steer")
    await serve()
    await console.open("chat")
    await console.say("Plan a trip")
    model.write("By air?")
    await expect(page.locator(BUBBLES).last).to_have_text("By air?")
    await console.say("By train")
    await expect(page.locator(".pending")).to_have_text("By trainQueued")
    model.finish(("look", {}))
    model.write("The 9:15.")
    model.finish()
    await expect(page.locator(".bubble")).to_have_text(["Plan a trip", "By air?", "By train", "The 9:15."])
    await expect(page.locator(SPINNERS).or_(page.get_by_role("button", name="Stop"))).to_have_count(0)


@pytest.fixture
def clerk(app):
    """It asks before it echoes a message that ends in a question mark."""

    @app.agent("chat")
    async def clerk(ctx: AgentContext, first: str) -> None:
        while message := await ctx.receive():
            if message.data.endswith("?"):
                await ctx.ask(message.data)
            await ctx.reply(message, message.data.upper())

    return clerk


async def test_two_tabs_show_one_chat_and_the_loser_of_a_race_is_told(console, page, relay, serve, clerk):
    await serve()
    agent = await relay.spawn(clerk, "hi", name="desk")
    await console.open("chat", "desk")
    await console.say("refund?")
    await expect(page.get_by_role("article")).to_be_visible()
    await console.say("next")
    other = await console.second_tab()
    await page.reload()
    for each in (page, other):
        await expect(each.locator(".pending")).to_have_text(["nextQueued"])

    # A tab that is out of view hangs up, so it cannot hear of the answer.
    await middle_of(other.get_by_role("button", name="No"))
    await set_hidden(other, True)
    await page.get_by_role("button", name="Yes").click()
    await expect(page.locator(BUBBLES).last).to_have_text("NEXT")
    await other.get_by_role("button", name="No").click()
    await expect(other.get_by_role("article")).to_contain_text("Your answer came too late. ops answered: Yes")
    await set_hidden(other, False)
    await expect(other.locator(".bubble")).to_have_text(["hi", "refund?", "REFUND?", "next", "NEXT"])

    await agent.release()
    await expect(other.get_by_text("The agent has exited")).to_be_visible()
    await console.say("anew")
    await expect(other.locator(".bubble")).to_have_text(["anew", "ANEW"])


async def test_six_windows_in_view_can_still_send_and_all_follow(console, page, relay, serve, clerk):
    await serve()
    await relay.spawn(clerk, "hi", name="desk")
    await console.open("chat", "desk")
    windows = [page, *[await console.second_tab() for _ in range(5)]]
    await expect(windows[-1].locator(BUBBLES)).to_have_text(["hi"])

    await console.say("sixth", windows[-1])
    for each in windows:
        await expect(each.locator(".bubble")).to_have_text(["hi", "sixth", "SIXTH"])


async def test_a_message_whose_answer_is_lost_shows_and_runs_once(console, page, relay, serve, clerk):
    await serve()
    await (await relay.acting_as("ops").spawn(clerk, "hi", name="desk")).request("again")
    await console.open("chat", "desk")
    await expect(page.locator(BUBBLES).last).to_have_text("AGAIN")
    await expect(page.locator("[aria-busy]")).to_have_count(0)

    async def take_and_cut(route):
        await route.fetch()
        await route.abort()

    await set_hidden(page, True)
    await page.route("**/api/chat", take_and_cut, times=1)
    await console.say("again")
    await page.get_by_role("button", name="Send again").click()
    await set_hidden(page, False)
    await console.say("last")
    await expect(page.locator(".bubble")).to_have_text(["hi", *["again", "AGAIN"] * 2, "last", "LAST"])

    await page.route("**/api/chat", take_and_cut, times=1)
    await console.say("more")
    await expect(page.locator(BUBBLES).last).to_have_text("MORE")
    await expect(page.locator(".unsent, .pending")).to_have_count(0)


async def test_what_is_typed_outlasts_a_change_of_page_a_reload_and_a_refusal(console, page, relay, serve, clerk):
    await serve()
    await console.open("chat")
    box = page.get_by_role("textbox", name="Message")
    await expect(box).to_be_focused()
    await page.route("**/api/chat", lambda route: None)
    await console.say("one")
    await console.say("two")
    await box.fill("a draft")
    await expect(page.locator(".pending")).to_have_text(["oneSending…", "twoSending…"])

    await page.reload()
    await page.unroute_all(behavior="ignoreErrors")
    await page.get_by_role("link", name="Agents").click()
    await page.go_back()
    await expect(box).to_have_value("a draft")
    await expect(page.locator(".unsent > div")).to_have_text(["one", "two"])
    await page.get_by_role("button", name="Send again").first.click()
    await expect(page.locator(BUBBLES)).to_have_text(["one", "ONE"])
    await page.get_by_role("button", name="Edit").click()
    await expect(box).to_have_value("a draft\ntwo")

    await page.route("**/api/chat", lambda route: route.fulfill(status=413, json={"error": {"message": "too long"}}))
    await console.say("x" * 1999 + "😀" + "y" * 20_000)
    await expect(page.locator(".unsent")).to_contain_text("x… (20,002 more characters)Not sent: too long")
    assert (await page.locator(".unsent").bounding_box())["height"] < 400


async def test_the_kind_that_is_chosen_gets_the_message_and_takes_json(app, console, page, relay, serve, clerk):
    @app.agent("helper")
    async def helper(ctx: AgentContext, errand: Errand) -> str:
        return f"Did {errand.description}"

    await serve()
    await console.open("chat")
    await page.get_by_label("Kind").select_option("helper")
    await expect(page.get_by_text("Write to a new “helper” agent")).to_be_visible()
    await console.say('{"description": "the dishes"}')
    await expect(page.locator(".bubble")).to_have_text([re.compile("the dishes"), "Did the dishes"])
    await refresh(page)
    await expect(page.get_by_role("navigation", name="Chats").get_by_role("link")).to_have_text(
        [re.compile("^helper-")]
    )
