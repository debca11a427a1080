"""What a conversation is doing, as events in its agent's log. docs/model-agents.md has the vocabulary."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from itertools import groupby
from typing import Any

import msgspec

from relay_actors import AgentContext
from relay_actors.llm.concurrency import Feed
from relay_actors.llm.events import ConversationEvent

_PAUSE = 0.1  # Seconds between two writes of a stream: smooth to a reader, and a tenth of the entries.
_FORWARDED = {
    "model.requested": ("model", "source"),
    "model.failed": ("model", "error", "status", "usage"),
    "text.delta": ("delta",),
    "reasoning.delta": ("delta",),
    "text.completed": ("text", "purpose"),
    "tool.progress": ("name", "value"),
}

_stream: ContextVar[Feed[ConversationEvent] | None] = ContextVar("stream", default=None)


class Activity:
    """`prefix` makes the conversation's own ids unique among all of the agent's conversations."""

    def __init__(self, ctx: AgentContext, prefix: str) -> None:
        self._ctx, self._prefix = ctx, prefix

    def id_of(self, local_id: str) -> str:
        return f"{self._prefix}.{local_id}"

    async def log(self, type: str, id: str, /, **data: Any) -> None:
        await self._ctx.emit(type, msgspec.to_builtins({"id": self.id_of(id), **data}))

    async def forward(self, event: ConversationEvent) -> None:
        if event.type not in _FORWARDED:
            return
        if stream := _stream.get():
            stream.push(event)
        else:
            await self._write(event)

    @asynccontextmanager
    async def streaming(self, request: str) -> AsyncIterator[None]:
        """Inside a request's step: write its events in the background, so that Redis never holds up the model."""
        stream: Feed[ConversationEvent] = Feed()
        ended = asyncio.get_running_loop().create_future()
        writing = asyncio.create_task(self._follow(stream, ended, request))

        async def flush() -> None:
            stream.close()
            ended.set_result(None)
            await writing

        token = _stream.set(stream)
        try:
            yield
        except Exception:
            await flush()
            raise
        else:
            await flush()
        finally:
            writing.cancel()
            _stream.reset(token)

    async def _follow(self, stream: Feed[ConversationEvent], ended: asyncio.Future[None], request: str) -> None:
        async for batch in stream.batches():
            for event in _coalesced(batch):
                await self._write(event, **({"request": self.id_of(request)} if _is_delta(event) else {}))
            if _is_delta(batch[-1]):
                await asyncio.wait([ended], timeout=_PAUSE)

    async def _write(self, event: ConversationEvent, **more: str) -> None:
        await self.log(event.type, event.id, **{name: event.data[name] for name in _FORWARDED[event.type]}, **more)
        if event.type == "model.failed":  # A broken stream is paid for too.
            await self._ctx.spend(event.data["usage"])


def _is_delta(event: ConversationEvent) -> bool:
    return event.type.endswith(".delta")


def _coalesced(events: list[ConversationEvent]) -> Iterator[ConversationEvent]:
    for (type, id), group in groupby(events, lambda event: (event.type, event.id)):
        run = list(group)
        if _is_delta(run[0]):
            yield ConversationEvent(type, id, {"delta": "".join(event.data["delta"] for event in run)})
        else:
            yield from run
