"""What a conversation is doing, as events in its agent's log. docs/model-agents.md has the vocabulary."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any

import msgspec

from relay_actors import AgentContext
from relay_actors.llm.concurrency import Feed
from relay_actors.llm.events import ConversationEvent
from relay_actors.protocols.notes import PAUSE, Note, coalesced

_FORWARDED = {
    "model.requested": ("model", "source"),
    "model.failed": ("model", "error", "status", "usage"),
    "text.delta": ("delta",),
    "reasoning.delta": ("delta",),
    "text.completed": ("text", "purpose"),
    "tool.progress": ("name", "value"),
}

_stream: ContextVar[Feed[Note] | None] = ContextVar("stream", default=None)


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
        note = Note(event.type, {"id": event.id} | {name: event.data[name] for name in _FORWARDED[event.type]})
        if stream := _stream.get():
            stream.push(note)
        else:
            await self._write(note)

    @asynccontextmanager
    async def streaming(self, request: str) -> AsyncIterator[None]:
        """Inside a request's step: write its events in the background, so that Redis never holds up the model."""
        stream: Feed[Note] = Feed()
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

    async def _follow(self, stream: Feed[Note], ended: asyncio.Future[None], request: str) -> None:
        async for batch in stream.batches():
            for note in coalesced(batch):
                await self._write(note, **({"request": self.id_of(request)} if note.is_delta else {}))
            if batch[-1].is_delta:
                await asyncio.wait([ended], timeout=PAUSE)

    async def _write(self, note: Note, **more: str) -> None:
        data = note.data | more
        await self.log(note.type, data.pop("id"), **data)
        if note.type == "model.failed":  # A broken stream is paid for too.
            await self._ctx.spend(note.data["usage"])
