import re
from typing import Literal

import pytest
from playwright.async_api import expect
from pydantic import BaseModel, Field

from relay_actors import AgentContext
from tests.console.support import middle_of, refresh

pytestmark = pytest.mark.asyncio(loop_scope="session")


class Address(BaseModel):
    city: str


class Review(BaseModel):
    decision: Literal["ship", "cancel"]
    code: str = Field(pattern="^[A-Z]+$")
    account: int
    urgent: bool
    limit: float | None
    tags: list[str]
    ship_to: Address
    bill_to: Address | None = None
    extra: dict[str, int] = {}
    copies: int = 2


async def test_a_form_made_from_the_schema_shows_a_refusal_and_then_answers(app, console, page, relay, serve):
    @app.agent("clerk")
    async def clerk(ctx: AgentContext, question: str) -> Review:
        return await ctx.ask(question, type=Review, details={"account": 2**53 + 1})

    await serve()
    agent = await relay.spawn(clerk, "What now?")
    await agent.wait_for_idle()
    await console.open("questions")
    form = page.get_by_role("article", name="What now?")
    await expect(form).to_contain_text(str(2**53 + 1))
    await form.get_by_label("decision").select_option("cancel")
    await form.get_by_label("account").fill(str(2**53 + 1))
    await form.get_by_label("urgent").select_option("No")
    await form.get_by_role("button", name="Add").click()
    await page.keyboard.type("fragile")
    await form.get_by_role("group", name="ship_to").get_by_label("city").fill("Oslo")
    await form.get_by_label("extra").fill('{"boxes": 3}')
    await form.get_by_label("code").fill("abc")

    await relay.spawn(clerk, "And this?")
    await expect(page.get_by_role("article")).to_have_count(2)
    await expect(form.get_by_label("code")).to_be_focused()

    await page.keyboard.press("Enter")
    await expect(form.get_by_role("alert")).to_contain_text("code")
    await form.get_by_label("code").fill("ABC")
    await page.reload()
    await form.get_by_role("button", name="Send answer").click()
    await expect(form).to_contain_text("ops answered")
    await expect(form).to_be_focused()
    assert (await agent.result(30)).model_dump() == {
        "decision": "cancel",
        "code": "ABC",
        "account": 2**53 + 1,
        "urgent": False,
        "limit": None,
        "tags": ["fragile"],
        "ship_to": {"city": "Oslo"},
        "bill_to": None,
        "extra": {"boxes": 3},
        "copies": 2,
    }


async def test_questions_are_reached_and_answered_by_keyboard_in_the_callers_name(app, console, page, relay, serve):
    @app.agent("clerk")
    async def clerk(ctx: AgentContext) -> tuple[bool, str]:
        return await ctx.ask("Ship it?"), await ctx.ask("Why not?", type=str)

    await serve()
    agent = await relay.spawn(clerk, None)
    await agent.wait_for_idle()
    await console.open()
    await console.tab_to(page.get_by_role("navigation").get_by_role("link", name="Questions 1"))
    await page.keyboard.press("Enter")
    await console.tab_to(page.get_by_role("button", name="No"))
    await page.keyboard.press("Space")
    await console.tab_to(page.get_by_role("textbox", name="Answer"))
    await page.keyboard.type("Too heavy")
    await console.tab_to(page.get_by_role("button", name="Send answer"))
    await page.keyboard.press("Enter")

    assert await agent.result(30) == (False, "Too heavy")
    assert [event.by async for event in agent.events() if event.type == "question.answered"] == ["ops", "ops"]
    await expect(page.get_by_text("No open questions")).to_be_visible()


async def test_a_click_answers_only_the_question_that_was_read(app, console, page, relay, serve):
    @app.agent("clerk")
    async def clerk(ctx: AgentContext, question: str) -> bool:
        return await ctx.ask(question)

    await serve()
    for question in ("One?", "Two?", "Three?"):
        await (await relay.spawn(clerk, question)).wait_for_idle()
    await console.open("questions")
    one, two = (page.get_by_role("article", name=name) for name in ("One?", "Two?"))

    aim = await middle_of(one.get_by_role("button", name="Yes"))
    await page.mouse.click(*aim)
    await expect(one).to_contain_text("ops answered: Yes")
    await expect(page.get_by_role("link", name="Questions 2")).to_be_visible()
    await page.mouse.click(*aim)

    aim = await middle_of(two.get_by_role("button", name="Yes"))
    await relay.answer((await relay.questions())[0], False, by="ada")
    await refresh(page)
    await expect(two).to_contain_text("ada answered: No")
    await page.mouse.click(*aim)

    await middle_of(page.get_by_role("button", name="Yes"))
    assert [each.question for each in await relay.questions()] == ["Three?"]


async def test_a_button_that_has_just_moved_takes_no_click(app, console, page, relay, serve):
    @app.agent("clerk")
    async def clerk(ctx: AgentContext) -> bool:
        return await ctx.ask("Ship it?")

    await serve()
    await (await relay.spawn(clerk, None)).wait_for_idle()
    await console.open("questions")
    yes = page.get_by_role("button", name="Yes")
    await middle_of(yes)
    await yes.evaluate("""button => {
        document.querySelector("h1").style.height = "200px";
        button.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1 }));
    }""")
    await expect(page.locator(".toast")).to_contain_text("nothing was done")
    await middle_of(yes)
    assert len(await relay.questions()) == 1


async def test_an_answer_is_kept_when_its_question_closes_or_the_gateway_is_away(app, console, page, relay, serve):
    @app.agent("clerk")
    async def clerk(ctx: AgentContext) -> str:
        return await ctx.ask("Why?", type=str)

    await serve()
    agent = await relay.spawn(clerk, None)
    await agent.wait_for_idle()
    await console.open("agents", agent.name)
    box = page.get_by_role("textbox", name="Answer")
    await box.fill("A long reason")

    await console.stop_gateway()
    await box.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("article")).to_contain_text("not confirmed")
    await refresh(page)
    await expect(page.get_by_role("alert")).to_have_text([re.compile("The gateway does not answer")])
    await console.start_gateway()
    await expect(page.get_by_role("alert")).to_have_count(0)

    await agent.release()
    await refresh(page)
    await expect(page.get_by_role("article")).to_contain_text("It closed with no answer")
    await expect(box).to_have_value("A long reason")
    await console.open("questions")
    await page.reload()
    await expect(box).to_have_value("A long reason")
    await page.get_by_role("button", name="Discard what you typed").click()
    await expect(box).to_have_count(0)
