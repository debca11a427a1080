import asyncio
import re
from collections import defaultdict

import pytest
from playwright.async_api import expect
from pydantic import BaseModel

from relay_actors import AgentContext
from relay_actors.llm import ModelError, llm_agent
from tests.console.support import Puppet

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
    await expect(page.get_by_role("alert")).to_have_text("The agent exited before it took this.")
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
    await expect(page.locator(".unsent")).to_contain_text("Not sent")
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
    await expect(page.get_by_role("article")).to_contain_text("No longer open")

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
