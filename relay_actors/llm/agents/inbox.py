"""A model's chat: one conversation, which takes the turns that the chat loop gives it."""

import asyncio
from functools import partial
from typing import Any, NoReturn

import msgspec
from msgspec.structs import replace

from relay_actors import AgentContext, InvalidPayload, Schema
from relay_actors.llm.agents.answers import Answerer, as_prose
from relay_actors.llm.agents.front_ends import UnusableAttachment, has_attachments, message_with, without_attachments
from relay_actors.llm.agents.recording import steering
from relay_actors.llm.agents.retries import Opener
from relay_actors.llm.conversation import Conversation
from relay_actors.llm.errors import ModelError, TurnEnded
from relay_actors.llm.messages import Message, Text, user
from relay_actors.protocols.chat_loop import Busy, ChatLoop, RawMessage, RunningTurn, failure
from relay_actors.protocols.front_end import FrontEnd


async def serve_inbox(
    ctx: AgentContext, open_chat: Opener, history: list[Message], answerer: Answerer, busy: Busy
) -> NoReturn:
    loop = ChatLoop(ctx, busy)
    chat = _ModelChat(ctx, open_chat, await open_chat(ctx, history, FrontEnd()), answerer)
    # The history doubles before it is written again, so the log grows linearly with the conversation.
    await loop.serve(chat.answer, turns=len(history) // 2)
    history = _within(chat.history, ctx.relay.settings.max_payload_bytes)
    await ctx.continue_as_new(history, memo=loop.memo or None)


class _FrontEndChanged(Exception):
    """Ends a conversation's turn before a request, so that the chat's turn can go on in another conversation."""


class _ModelChat:
    """A conversation keeps its tools, and its history only grows. A turn that needs more than that opens another."""

    def __init__(self, ctx: AgentContext, open_chat: Opener, chat: Conversation, answerer: Answerer) -> None:
        self._ctx, self._open, self._chat, self._answerer = ctx, open_chat, chat, answerer
        self._amended: list[Message] | None = None
        self._front_end = FrontEnd()

    @property
    def history(self) -> list[Message]:
        return list(self._chat.history if self._amended is None else self._amended)

    async def answer(self, turn: RunningTurn) -> Any:
        try:
            message = await self._message(turn.message) if turn.message else user(msgspec.json.decode(turn.data))
        except InvalidPayload as error:
            return failure(error)
        joined: list[Message] = []
        steering.set(partial(self._steering, turn, joined))
        try:
            answer = await self._answer(turn, message, joined)
        except (InvalidPayload, ModelError, TurnEnded) as error:
            # A message may be what the provider refuses, and would then fail every later turn too.
            if turn.message and (answered := _answered(self.history)) != self.history:
                self._amended = answered
            return failure(error)
        except asyncio.CancelledError:
            if joined or turn.said.strip():
                self._amended = _with_text([*self.history, *joined], turn.said)
            raise
        return Schema.of(Any).decode(self._answerer.result.encode(answer))

    async def _answer(self, turn: RunningTurn, message: Message | None, joined: list[Message]) -> Any:
        front_end = turn.front_end.without_attachments()
        if self._amended is not None or front_end != self._front_end:
            # The message is kept before the wait, at which a stop can come.
            self._amended, message = [*self.history, *filter(None, [message])], None
            self._chat = await self._open(self._ctx, self._amended, front_end)
            self._amended, self._front_end = None, front_end
        try:
            return await self._answerer.answer(self._ctx, self._chat, message)
        except UnusableAttachment:
            answered = _answered(self.history)
            self._amended = answered + [without_attachments(each) for each in self.history[len(answered) :]]
        except _FrontEndChanged:
            self._amended, joined[:] = [*self.history, *joined], []
        return await self._answer(turn, None, joined)

    async def _steering(self, turn: RunningTurn, joined: list[Message]) -> list[Message]:
        """`joined` has those that the conversation has not been given yet, for a stop that comes in between."""

        async def read(message: RawMessage) -> None:
            joined.append(await self._message(message))

        if await turn.steering(read) and turn.front_end.without_attachments() != self._front_end:
            raise _FrontEndChanged
        given, joined[:] = list(joined), []
        return given

    async def _message(self, message: RawMessage) -> Message:
        answerer = self._answerer
        content = as_prose(msgspec.json.decode(message.data)) if answerer.takes_prose else None
        content = content or answerer.content(await _read(self._ctx, answerer.input, message))
        return message_with(content, FrontEnd.read(message.metadata))


def _within(history: list[Message], size: int) -> list[Message]:
    """Compaction goes by tokens, of which an attachment has few for its bytes. The oldest go until the rest fits."""
    excess = len(msgspec.json.encode(history)) - size
    for index, message in enumerate(history):
        if excess > 0 and has_attachments(message):
            history[index] = without_attachments(message)
            excess -= len(msgspec.json.encode(message)) - len(msgspec.json.encode(history[index]))
    return history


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
