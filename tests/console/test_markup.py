"""Markup in any name, payload or model text stays text."""

import pytest
from playwright.async_api import expect

from relay_actors import ActionContext, AgentContext
from relay_actors.llm import agent_tool, llm_agent
from tests.console.support import Puppet

pytestmark = pytest.mark.asyncio(loop_scope="session")


def marked(word):
    """It closes an attribute and a tag, and its slash, `?`, `#` and `%` would each break an address."""
    return f'"><blink>{word}</blink>?#%'


async def assert_shown_as_text(page, *words):
    for word in words:
        await expect(page.get_by_role("main")).to_contain_text(marked(word))
    assert await page.locator("blink").count() == 0


async def test_markup_stays_text_on_every_page(app, console, page, relay, serve):
    def echo(value: str) -> str:
        return value

    @app.action(marked("action"), retries=1, backoff=0)
    async def refuse(ctx: ActionContext, text: str) -> None:
        raise ValueError(marked("error"))

    @app.listener("agent.blocked", group=marked("group"))
    async def listen(ctx, event) -> None:
        pass

    @app.agent("child")
    async def child(ctx: AgentContext) -> str:
        return marked("result")

    @app.agent(marked("kind"))
    async def parent(ctx: AgentContext, text: str) -> None:
        await ctx.step(marked("step"), echo, marked("value"))
        await ctx.emit(marked("type"), {marked("key"): marked("data")})
        await (await ctx.spawn(child, None, name=marked("child"))).result()
        choice = {"title": marked("title"), "description": marked("hint"), "enum": [marked("option")]}
        schema = {"type": "object", "properties": {"choice": choice, marked("member"): {"type": "string"}}}
        await ctx.ask(marked("question"), type=schema, details=marked("details"))

    await serve()
    agent = await relay.spawn(parent, marked("input"), name=marked("name"))
    await relay.invoke(refuse, marked("payload"))

    await console.open()
    await assert_shown_as_text(page, "action", "kind", "group")
    await console.open("questions")
    await assert_shown_as_text(page, "name", "question", "details", "title", "hint", "option", "member")
    await console.open("dead-letters")
    await assert_shown_as_text(page, "action", "error", "payload")
    await console.open("agents")
    await assert_shown_as_text(page, "name", "kind", "child", "question")
    await page.get_by_role("link", name=marked("name")).click()
    await assert_shown_as_text(page, "input", "step", "value", "type", "child", "question")
    await agent.release(marked("reason"))
    await page.reload()
    await assert_shown_as_text(page, "reason")
    await page.get_by_role("link", name=marked("child")).click()
    await assert_shown_as_text(page, "result")
    await console.open("agents", marked("nobody"))
    await assert_shown_as_text(page, "nobody")


async def test_markup_stays_text_in_a_chat(app, console, page, serve):
    @app.agent("helper", input={"type": "object"})
    async def helper(ctx: AgentContext, errand) -> str:
        if errand["description"] == "fail":
            raise ValueError(marked("error"))
        return marked("result")

    model = Puppet()
    llm_agent(app, "chat", chat=True, adapter=model, tools=[agent_tool(helper)], description=marked("about"))
    await serve()
    await console.open("chat", marked("name"))
    await assert_shown_as_text(page, "about")

    await console.say(marked("message"))
    for character in marked("reply"):
        model.write(character)
    model.finish(("helper", {"description": marked("errand")}), ("helper", {"description": "fail"}))
    await assert_shown_as_text(page, "name", "message", "reply", "errand", "result", "error")
