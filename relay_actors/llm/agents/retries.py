"""Retrying a model agent that failed on its replies. They are steps that succeeded, so a retry keeps them."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from relay_actors import AgentContext
from relay_actors.llm.agents.answers import Answerer
from relay_actors.llm.conversation import Conversation
from relay_actors.llm.errors import InvalidCall, TurnEnded
from relay_actors.llm.messages import Message

Opener = Callable[[AgentContext, Iterable[Message]], Awaitable[Conversation]]


async def answer_across_retries(ctx: AgentContext, answerer: Answerer, open_chat: Opener, input: Any) -> Any:
    """Fail where this run's replies do. Where an earlier run's did, go on from its history, tool results and all."""

    async def this_run() -> str:
        return ctx.run_id

    history: list[Message] = []
    failures = 0
    while True:
        chat = await open_chat(ctx, history)
        try:
            return await (answerer.go_on(ctx, chat) if history else answerer.answer(ctx, chat, input))
        except (InvalidCall, TurnEnded):
            failures += 1
            if await ctx.options(id=f"give up:{failures}").step("give up", this_run) == ctx.run_id:
                raise
        history = list(chat.history)
        while history[-1].role == "assistant":  # It was refused or cut off.
            history.pop()
