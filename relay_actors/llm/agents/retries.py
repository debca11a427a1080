"""Retrying a model agent that failed on its replies. They are steps that succeeded, so a retry keeps them."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from relay_actors import AgentContext
from relay_actors.llm.agents.answers import Answerer
from relay_actors.llm.agents.front_ends import UnusableAttachment, message_with, without_attachments
from relay_actors.llm.conversation import Conversation
from relay_actors.llm.errors import InvalidCall, TurnEnded
from relay_actors.llm.messages import Message
from relay_actors.protocols.front_end import FrontEnd

Opener = Callable[[AgentContext, Iterable[Message], FrontEnd], Awaitable[Conversation]]


async def answer_across_retries(ctx: AgentContext, answerer: Answerer, open_chat: Opener, input: Any) -> Any:
    """Fail where this run's replies do. Where an earlier run's did, go on from its history, tool results and all."""

    async def this_run() -> str:
        return ctx.run_id

    history: list[Message] = []
    failures, front_end = 0, FrontEnd.read(ctx.memo)
    while True:
        chat = await open_chat(ctx, history, front_end)
        message = None if history else message_with(answerer.content(input), front_end)
        try:
            return await answerer.answer(ctx, chat, message)
        except UnusableAttachment:
            if not front_end.attachments:  # The kind's own `prompt` made them, and it cannot do without.
                raise
            history = list(map(without_attachments, chat.history))
            continue
        except (InvalidCall, TurnEnded):
            failures += 1
            if await ctx.options(id=f"give up:{failures}").step("give up", this_run) == ctx.run_id:
                raise
        history = list(chat.history)
        while history[-1].role == "assistant":  # It was refused or cut off.
            history.pop()
