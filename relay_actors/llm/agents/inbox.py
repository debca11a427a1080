"""A long-lived chat: a turn for each message in the agent's inbox."""

from typing import Any, NoReturn

from relay_actors import AgentContext, InvalidPayload, Schema
from relay_actors.llm.agents.answers import Answerer
from relay_actors.llm.conversation import Conversation
from relay_actors.llm.errors import ModelError, TurnEnded
from relay_actors.protocols.chatting import is_an_agents_reply

# A replay costs more with each turn, and starting over writes the whole history to the log.
_MESSAGES_A_RUN = 16


async def serve_inbox(ctx: AgentContext, chat: Conversation, answerer: Answerer) -> NoReturn:
    for _ in range(_MESSAGES_A_RUN):
        message = await ctx.receive()
        if is_an_agents_reply(message, ctx.name):
            continue
        before = chat.history
        try:
            input = answerer.input.strict.decode(Schema.of(Any).encode(message.data))
            answer = await answerer.answer(ctx, chat, input)
        except (InvalidPayload, ModelError, TurnEnded) as error:
            await ctx.reply(message, {"error": str(error), "code": error.code})
            if chat.history and chat.history[-1].role == "user":
                # The message may be what the provider refuses, and would then fail every later turn too.
                await ctx.continue_as_new(list(before))
        else:
            await ctx.reply(message, Schema.of(Any).decode(answerer.result.encode(answer)))
    await ctx.continue_as_new(list(chat.history))
