"""An adapter with no model behind it. It streams what a function gives, at about a model's pace."""

import asyncio
import json
import re
import uuid
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from relay_actors import Usage
from relay_actors.llm import Message, Text
from relay_actors.llm.adapters import CallPiece, Chunk, Finish, Request


@dataclass(frozen=True)
class Line:
    """One reply: its text, and the tools that it calls, by name and arguments."""

    text: str = ""
    calls: Sequence[tuple[str, dict[str, Any]]] = ()


@dataclass(frozen=True)
class ScriptedModel:
    script: Callable[[Sequence[Message]], Line]
    model: str = "scripted-model"
    prefill: bool = False

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        line = self.script(request.messages)
        words = re.findall(r"\S+\s*", line.text)
        await asyncio.sleep(0.4)
        for word in words:
            yield Text(word)
            await asyncio.sleep(0.04)
        for index, (name, arguments) in enumerate(line.calls):
            yield CallPiece(index, json.dumps(arguments), f"call-{uuid.uuid4().hex[:8]}", name)
        # A word stands in for a token.
        yield Usage(input_tokens=sum(len(each.text.split()) for each in request.messages), output_tokens=len(words))
        yield Finish("stop")
