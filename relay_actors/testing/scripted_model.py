"""`ScriptedModel`: an adapter with no model behind it."""

import asyncio
import re
import uuid
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from typing import Any

from relay_actors import Schema, Usage
from relay_actors.llm import Text
from relay_actors.llm.adapters import CallPiece, Chunk, Finish, Request

Part = str | Chunk | Exception | asyncio.Event
Reply = Part | Sequence[Part]
Line = Reply | Callable[[Request], Reply]

_NEXT_CALL = -1


def tool_call(name: str, arguments: object = None) -> CallPiece:
    """The part of a reply that calls a tool. `arguments` is a dict or a model, or a string to be sent as it is."""
    given = {} if arguments is None else arguments
    text = given if isinstance(given, str) else Schema.of(Any).encode(given).decode()
    return CallPiece(_NEXT_CALL, text, name=name)


def final_answer(value: object) -> CallPiece:
    """The part of a reply that gives a structured result."""
    return tool_call("final_answer", value)


class ScriptedModel:
    """Gives its `replies` in order, and then `otherwise`. `requests` has what it was asked.

    A reply is a part, a list of parts, or a function from the `Request` to either. A part is text, a `tool_call`, an
    error to raise, an `asyncio.Event` to wait for, or any chunk that an adapter may yield. Text comes a word at a
    time, `pace` seconds apart. Without a `Usage` of its own, a reply counts a token for each word.
    """

    def __init__(
        self,
        *replies: Line,
        otherwise: Line | None = None,
        pace: float = 0,
        model: str = "scripted",
        prefill: bool = False,
    ) -> None:
        self.replies = deque(replies)
        self.requests: list[Request] = []
        self.model, self.prefill = model, prefill
        self._otherwise, self._pace = otherwise, pace

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """The next reply, as an adapter streams it."""
        self.requests.append(request)
        line = self.replies.popleft() if self.replies else self._otherwise
        if line is None:
            last = request.messages[-1].text if request.messages else ""
            raise AssertionError(
                f"the scripted model has no reply for request {len(self.requests)}, which ends with {last[-200:]!r}. "
                "Add one, or give otherwise=."
            )
        for part in _in_full(line(request) if callable(line) else line, request):
            await asyncio.sleep(self._pace)
            if isinstance(part, Exception):
                raise part
            if isinstance(part, asyncio.Event):
                await part.wait()
            else:
                yield part


def _in_full(reply: Reply, request: Request) -> Iterator[Chunk | Exception | asyncio.Event]:
    parts = reply if isinstance(reply, Sequence) and not isinstance(reply, str) else [reply]
    words = calls = 0
    for part in parts:
        if isinstance(part, str):
            pieces = re.findall(r"\s*\S+\s*|\s+", part)
            words += len(pieces)
            yield from map(Text, pieces)
        elif isinstance(part, CallPiece) and part.index == _NEXT_CALL:
            yield CallPiece(calls, part.arguments, f"call-{uuid.uuid4().hex[:8]}", part.name)
            words, calls = words + len(part.arguments.split()), calls + 1
        elif not isinstance(part, Chunk | Exception | asyncio.Event):
            raise TypeError(f"a scripted reply is made of text, tool_call(...) and final_answer(...), got {part!r}")
        else:
            yield part
    if not any(isinstance(part, Usage) for part in parts):
        yield Usage(input_tokens=sum(len(each.text.split()) for each in request.messages), output_tokens=words)
    if not any(isinstance(part, Finish) for part in parts):
        yield Finish("stop")
