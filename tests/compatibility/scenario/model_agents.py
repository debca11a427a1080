"""Two model agents: a chat that is cut off in a request of its second turn, and one that waits for an approval."""

import asyncio
from dataclasses import dataclass, field

from relay_actors import App, Idle, Usage, Worker
from relay_actors.llm import ToolCall, ToolResult, llm_agent
from relay_actors.testing import ScriptedModel, final_answer, tool_call
from tests.compatibility.support import PATIENCE, logged, until_logged

PRICE = Usage(input_tokens=100)


@dataclass
class Outside:
    adviser: ScriptedModel
    publisher: ScriptedModel
    ran: list = field(default_factory=list)


@dataclass
class Published:
    title: str


def tools(ctx):
    async def count(insect: str) -> int:
        """Count an insect's legs."""
        ctx.deps.ran.append(("count", insect))
        return 6

    async def publish(title: str) -> str:
        """Publish an article."""
        ctx.deps.ran.append(("publish", title))
        return "published"

    return [count, publish]


app = App()
adviser = llm_agent(app, "adviser", adapter=lambda ctx: ctx.deps.adviser, tools=tools, chat=True)
publisher = llm_agent(
    app, "publisher", adapter=lambda ctx: ctx.deps.publisher, tools=tools, approve=["publish"], result=Published
)


async def leave_unfinished(relay):
    outside = Outside(
        ScriptedModel(
            ["Hello.", PRICE], [tool_call("count", {"insect": "bee"}), PRICE], ["Half ", asyncio.Event(), "a reply."]
        ),
        ScriptedModel(
            [tool_call("count", {"insect": "moth"}), PRICE], [tool_call("publish", {"title": "Moths"}), PRICE]
        ),
    )
    async with Worker(app, relay, deps=outside, drain=0):
        chat = await relay.spawn(adviser, name="adviser")
        assert await chat.request("Hi.", PATIENCE) == "Hello."
        await chat.send("How many legs has a bee?")
        await until_logged(chat, "text.delta", delta="Half ")
        article = await relay.spawn(publisher, "Write about moths.", name="publisher")
        await until_logged(article, "question.asked")
        assert isinstance(await article.wait_for_idle(PATIENCE), Idle)
    assert outside.ran == [("count", "bee"), ("count", "moth")]


async def carry_on(relay):
    outside = Outside(
        ScriptedModel(["Six.", PRICE], ["You are welcome.", PRICE]),
        ScriptedModel([final_answer({"title": "Moths"}), PRICE]),
    )
    chat, article = await relay.attach("adviser"), await relay.attach("publisher", publisher)
    async with Worker(app, relay, deps=outside):
        assert await chat.request("Thanks.", PATIENCE) == "You are welcome."
        (question,) = await relay.questions(agent="publisher")
        await relay.answer(question, True)
        assert await article.result(PATIENCE) == Published("Moths")

    assert outside.ran == [("publish", "Moths")]
    so_far = ["Hi.", "Hello.", "How many legs has a bee?", {"insect": "bee"}, 6]
    assert list(map(_gist, outside.adviser.requests)) == [so_far, [*so_far, "Six.", "Thanks."]]
    assert list(map(_gist, outside.publisher.requests)) == [
        ["Write about moths.", {"insect": "moth"}, 6, {"title": "Moths"}, "published"]
    ]
    assert [each["name"] for each in await logged(chat, "tool.completed")] == ["count"]
    assert [(await agent.status()).usage.tokens for agent in (chat, article)] == [400, 300]


def _gist(request):
    return [
        block.arguments if isinstance(block, ToolCall) else block.value if isinstance(block, ToolResult) else block.text
        for message in request.messages
        for block in message.content
    ]
