"""A long-lived chat: a turn for each message in the agent's inbox."""

from typing import Any, NewType, NoReturn

import msgspec

from relay_actors import AgentContext, InvalidPayload, Message, Schema
from relay_actors.llm.agents.answers import Answerer
from relay_actors.llm.conversation import Conversation
from relay_actors.llm.errors import ModelError, TurnEnded
from relay_actors.protocols.chatting import is_an_agents_reply

# A replay costs more with each turn, and starting over writes the whole history to the log.
_MESSAGES_A_RUN = 16

# Any message, as JSON text, so that its numbers keep their digits. The type's name is what the wait shows.
_AnyText: Any = NewType("any", msgspec.Raw)  # type: ignore[misc]


async def serve_inbox(ctx: AgentContext, chat: Conversation, answerer: Answerer) -> NoReturn:
    for _ in range(_MESSAGES_A_RUN):
        message = await ctx.receive(_AnyText)
        if is_an_agents_reply(message, ctx.name):
            continue
        before = chat.history
        try:
            answer = await answerer.answer(ctx, chat, await _read(ctx, answerer.input, message))
        except (InvalidPayload, ModelError, TurnEnded) as error:
            await ctx.reply(message, {"error": str(error), "code": error.code})
            if chat.history and chat.history[-1].role == "user":
                # The message may be what the provider refuses, and would then fail every later turn too.
                await ctx.continue_as_new(list(before))
        else:
            await ctx.reply(message, Schema.of(Any).decode(answerer.result.encode(answer)))
    await ctx.continue_as_new(list(chat.history))


async def _read(ctx: AgentContext, schema: Schema[Any], message: Message[msgspec.Raw]) -> Any:
    """Refuses unknown keys, unless the log shows that the message was taken with them, as earlier releases did.

    A refusal is recorded. So a replay or a retry that finds none is of a message that was taken.
    """
    try:
        return schema.strict.decode(bytes(message.data))
    except InvalidPayload:
        input, replaying = schema.decode(bytes(message.data)), ctx.replaying

        async def refused() -> bool:
            generation = await (await ctx.relay.attach(ctx.name)).status()
            return not replaying and message.at >= generation.spawned_at

        if await ctx.options(id=f"refused:{message.id}").step("refused", refused):
            raise
        return input
