"""Sends one request through `Steps`, and accounts for it."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from itertools import groupby
from typing import Protocol, Self

from msgspec.structs import replace

from relay_actors import Usage
from relay_actors.llm.adapters.protocol import CallPiece, Finish, Piece, Raw, Request
from relay_actors.llm.errors import ModelError
from relay_actors.llm.messages import Opaque, Text, user
from relay_actors.llm.settings import ConversationSettings
from relay_actors.llm.steps import Reply, request_meter


class ReplyReader(Protocol):
    """Follows a reply as it arrives. It must end in the same state however the reply is split."""

    def begin(self, strict: bool) -> None:
        """A reply begins. See `Reply.strict`."""

    def take(self, piece: Piece) -> None: ...

    def copy(self) -> Self:
        """A reader in the same state that shares nothing with this one."""

    @property
    def hopeless(self) -> bool: ...

    def announce(self, live: bool) -> Awaitable[None]:
        """Emit the events for what was taken, or drop them if the reply came from a record."""


class Model:
    """A turn's only way to its adapter, so that every request is recorded, announced and counted."""

    def __init__(self, settings: ConversationSettings, spend: Callable[[Usage], None]) -> None:
        self.settings = settings
        self.emit = settings.listeners.emit
        self._spend = spend

    async def ask(self, id: str, source: str, request: Request, reader: ReplyReader | None = None) -> Reply:
        live = False

        async def send() -> Reply:
            nonlocal live
            if self.settings.steps.isolated:
                return await self._send(id, source, request, reader and reader.copy(), lambda _: None)
            if live:
                raise RuntimeError(f"request {id} was already sent, and its reply partly read")
            live = True
            return await self._send(id, source, request, reader, self._spend)

        reply = await self.settings.steps.reply(id, request, send)
        if not live:
            self._spend(reply.usage)
            if reader:
                reader.begin(reply.strict)
                for piece in reply.pieces:
                    reader.take(piece)
                await reader.announce(live=False)
        return reply

    async def answer(self, id: str, source: str, prompt: str) -> str:
        """The text of the reply to a question of the harness's own."""
        reply = await self.ask(id, source, Request(messages=(user(prompt),)))
        return "".join(piece.text for piece in reply.pieces if isinstance(piece, Text))

    async def _send(
        self, id: str, source: str, request: Request, reader: ReplyReader | None, spend: Callable[[Usage], None]
    ) -> Reply:
        adapter = self.settings.adapter
        about = {"model": adapter.model, "source": source}
        await self.emit("model.requested", id, **about, messages=len(request.messages), tools=len(request.tools))
        pieces, usage, finish = _Pieces(), Usage(), None
        meter = request_meter.get()
        request_meter.set(None)  # A listener's own conversation is another request.
        if meter and meter.max_output_tokens != getattr(adapter, "max_tokens", None):
            request = replace(request, max_tokens=meter.max_output_tokens)
        if reader:
            reader.begin(strict=True)
        try:
            async with aclosing(adapter.stream(request)) as chunks:
                async for chunk in chunks:
                    if isinstance(chunk, Raw):
                        await self.emit("model.chunk", id, chunk=chunk.value)
                    elif isinstance(chunk, Usage) and meter:
                        usage = meter.report(chunk)
                    elif isinstance(chunk, Usage):
                        usage = replace(chunk, usd=self.settings.price(chunk)) if self.settings.price else chunk
                    elif isinstance(chunk, Finish):
                        finish = chunk.reason
                    elif (piece := pieces.add(chunk)) and reader:
                        reader.take(piece)
                        await reader.announce(live=True)
                        if reader.hopeless:
                            break
                else:
                    if finish is None:
                        raise ModelError(f"{adapter.model}: the stream ended before the reply did")
        except ModelError as error:
            await self.emit("model.failed", id, **about, error=str(error), status=error.status, usage=usage)
            raise
        finally:
            spend(usage)
        reply = Reply(pieces=pieces.joined(), finish=finish or "hopeless", usage=usage, strict=True)
        await self.emit("model.completed", id, **about, finish=reply.finish, usage=usage)
        return reply


class _Pieces:
    """Collects a reply's pieces as valid Unicode: a server may split a surrogate pair between two chunks."""

    def __init__(self) -> None:
        self._pieces: list[Piece] = []
        self._half = ""

    def add(self, piece: Piece) -> Piece | None:
        if not isinstance(piece, Opaque):
            text, self._half = self._half + _text_of(piece), ""
            if not text.isascii():
                if "\ud800" <= text[-1] <= "\udbff":
                    text, self._half = text[:-1], text[-1]
                piece = _with_text(piece, text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
            if not (text or isinstance(piece, CallPiece)):
                return None
        self._pieces.append(piece)
        return piece

    def joined(self) -> tuple[Piece, ...]:
        """With neighbours of one kind merged, to keep the record small."""
        merged: list[Piece] = []
        for (kind, _), group in groupby(self._pieces, lambda piece: (type(piece), getattr(piece, "index", None))):
            run = list(group)
            first = run[0]
            if isinstance(first, CallPiece):
                attached = (piece.attached for piece in reversed(run) if isinstance(piece, CallPiece))
                first = replace(first, attached=next(filter(None, attached), None))
            merged += run if kind is Opaque else [_with_text(first, "".join(map(_text_of, run)))]
        return tuple(merged)


def _text_of(piece: Piece) -> str:
    return piece.arguments if isinstance(piece, CallPiece) else getattr(piece, "text", "")


def _with_text(piece: Piece, text: str) -> Piece:
    return replace(piece, arguments=text) if isinstance(piece, CallPiece) else replace(piece, text=text)
