"""The two things a reply is made of: prose, and calls."""

from collections.abc import Collection
from typing import Any, Literal

import msgspec

from relay_actors import Issue
from relay_actors.llm.concurrency import Broadcast
from relay_actors.llm.errors import TurnEnded
from relay_actors.llm.messages import Opaque
from relay_actors.llm.parsing.parser import ArgumentParser, Parsed
from relay_actors.llm.tools.tool import Offer


class Prose:
    def __init__(self, id: str, type: Literal["text", "reasoning"]) -> None:
        self.id, self.type = id, type
        self.pieces: Broadcast[str] = Broadcast()

    @property
    def text(self) -> str:
        return "".join(self.pieces.items)


class CallAttempt:
    """One attempt at a call. `pieces` closes once the verdict is in `issues`."""

    def __init__(self, id: str, name: str, offer: Offer | None, provider_id: str, *, strict: bool) -> None:
        if offer and not strict:
            offer = Offer(offer.tool, strict=False)
        self.id, self.name, self.offer, self.provider_id = id, name, offer, provider_id
        self.pieces: Broadcast[str] = Broadcast()
        self.parser = ArgumentParser(offer.schema if offer else None, strict=strict)
        self.attached: Opaque | None = None
        self.parsed: Parsed | None = None
        self.arguments: Any = None
        self.issues: list[Issue] = [Issue("$", "was cut off before its end")]
        self.cut_off = False
        self.dead_end: TurnEnded | None = None  # Why no correction can come.
        self.written_past_hope: int | None = None

    @property
    def text(self) -> str:
        return "".join(self.pieces.items)

    @property
    def json(self) -> dict[str, Any]:
        """The arguments as an object that any provider takes back."""
        value = self.parsed.value if self.parsed else None
        try:
            return msgspec.json.decode(msgspec.json.encode(value), type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeError):
            return {}

    def write(self, text: str) -> None:
        self.parser.feed(text)
        self.pieces.push(text)
        if not self.parser.hopeless:
            self.written_past_hope = None
        else:
            self.written_past_hope = 0 if self.written_past_hope is None else self.written_past_hope + len(text)

    def refuse(self) -> None:
        self.issues = [Issue("$", "is part of a reply that the provider refused")]
        self.dead_end = TurnEnded(f"the provider refused the reply that calls {self.name}", "refused")

    def give_up(self) -> None:
        advice = "raise max_continuations or the model's output limit"
        self.dead_end = TurnEnded(f"the call to {self.name} was cut off and could not be finished; {advice}", "ceiling")

    async def judge(self, known: Collection[str], *, blank_is_empty: bool) -> None:
        if blank_is_empty and not self.text.strip():
            self.parser.feed("{}")
        faults = self.parser.faults() if self.parser.hopeless else None
        self.parsed = self.parser.close()
        if self.offer is None:
            self.issues = [Issue("$", f"calls {self.name!r}, which is not a tool; there are: {', '.join(known)}")]
        elif self.cut_off and not self.parsed.complete:
            self.issues = faults or [Issue("$", "was cut off before its end by the output limit")]
        elif self.parsed.errors:
            self.issues = list(self.parsed.errors)
        else:
            self.arguments, self.issues = await self.offer.accept(self.parsed)
