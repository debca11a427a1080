"""A model's chat: one conversation, which takes the turns that the chat loop gives it."""

import asyncio
from functools import partial
from typing import Any, NoReturn

import msgspec
from msgspec.structs import replace

from relay_actors import AgentContext, InvalidPayload, Schema
from relay_actors.llm.agents.answers import Answerer
from relay_actors.llm.agents.recording import steering
from relay_actors.llm.agents.retries import Opener
from relay_actors.llm.conversation import Conversation
from relay_actors.llm.errors import ModelError, TurnEnded
from relay_actors.llm.messages import Content, Message, Text, user
from relay_actors.protocols.chat_loop import Busy, ChatLoop, RawMessage, RunningTurn, failure


async def serve_inbox(
    ctx: AgentContext, open_chat: Opener, history: list[Message], answerer: Answerer, busy: Busy
) -> NoReturn:
    loop = ChatLoop(ctx, busy, (ctx.memo or {}).get("background"))
    chat = _ModelChat(ctx, open_chat, await open_chat(ctx, history), answerer)
    await loop.serve(chat.answer)
    await ctx.continue_as_new(chat.history, memo={"background": loop.background} if loop.background else None)


class _ModelChat:
    """A conversation's history can only grow, so after a turn that must amend it, the next opens another."""

    def __init__(self, ctx: AgentContext, open_chat: Opener, chat: Conversation, answerer: Answerer) -> None:
        self._ctx, self._open, self._chat, self._answerer = ctx, open_chat, chat, answerer
        self._amended: list[Message] | None = None

    @property
    def history(self) -> list[Message]:
        return list(self._chat.history if self._amended is None else self._amended)

    async def answer(self, turn: RunningTurn) -> Any:
        ctx, answerer = self._ctx, self._answerer
        try:
            content = await self._content(turn.message) if turn.message else msgspec.json.decode(turn.data)
        except InvalidPayload as error:
            return failure(error)
        if self._amended is not None:
            self._amended.append(user(content))  # Before the wait, at which a stop can come.
            self._chat, self._amended, content = await self._open(ctx, self._amended), None, None
        joined: list[Message] = []
        steering.set(partial(self._steering, turn, joined))
        try:
            answer = await answerer.go_on(ctx, self._chat, content)
        except (InvalidPayload, ModelError, TurnEnded) as error:
            # A message may be what the provider refuses, and would then fail every later turn too.
            if turn.message and (answered := _answered(self.history)) != self.history:
                self._amended = answered
            return failure(error)
        except asyncio.CancelledError:
            if joined or turn.said.strip():
                self._amended = _with_text([*self.history, *joined], turn.said)
            raise
        return Schema.of(Any).decode(answerer.result.encode(answer))

    async def _steering(self, turn: RunningTurn, joined: list[Message]) -> list[Message]:
        """`joined` has those that the conversation has not been given yet, for a stop that comes in between."""

        async def read(message: RawMessage) -> None:
            joined.append(user(await self._content(message)))

        await turn.steering(read)
        given, joined[:] = list(joined), []
        return given

    async def _content(self, message: RawMessage) -> Content:
        return self._answerer.content(await _read(self._ctx, self._answerer.input, message))


def _answered(history: list[Message]) -> list[Message]:
    while history and history[-1].role == "user" and history[-1].purpose != "summary":
        history.pop()
    return history


def _with_text(history: list[Message], text: str) -> list[Message]:
    """Providers refuse a blank text, and some refuse two messages of the assistant's in a row."""
    if not text.strip():
        return history
    last = history.pop() if history[-1].role == "assistant" else Message("assistant", (), "answer")
    return [*history, replace(last, content=(*last.content, Text(text)))]


async def _read(ctx: AgentContext, schema: Schema[Any], message: RawMessage) -> Any:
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
