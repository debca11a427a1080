"""The contract between a conversation and a provider."""

from collections.abc import AsyncGenerator
from typing import Any, Literal, Protocol

import msgspec

from relay_actors import Usage
from relay_actors.llm.messages import Message, Opaque, Reasoning, Text


class ToolSpec(msgspec.Struct, frozen=True):
    """A tool as the model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class Request(msgspec.Struct, frozen=True, kw_only=True):
    """If `messages` ends with the assistant's, the model is to go on from there."""

    system: str = ""
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    tool_choice: Literal["auto", "required", "none"] = "auto"
    tool_name: str | None = None
    """With "required", the tool to call."""
    max_tokens: int | None = None
    """A cap on the output, which a budget sets if the adapter has none of its own."""


class CallPiece(msgspec.Struct, frozen=True, omit_defaults=True, tag="call"):
    """More of the arguments of the reply's call number `index`. The first piece of a call has its id and name."""

    index: int
    arguments: str = ""
    id: str = ""
    name: str = ""
    attached: Opaque | None = None
    """Becomes `ToolCall.attached`. The last one given counts."""


FinishReason = Literal["stop", "length", "refusal", "pause"]


class Finish(msgspec.Struct, frozen=True):
    """Why the model stopped. "pause" asks for the reply to be sent back, so that the provider can go on."""

    reason: FinishReason


class Raw(msgspec.Struct, frozen=True):
    """A chunk as the provider sent it, for `model.chunk` listeners."""

    value: Any


Piece = Text | Reasoning | CallPiece | Opaque
Chunk = Piece | Usage | Finish | Raw
"""What an adapter yields as a reply streams."""


class Adapter(Protocol):
    """A stateless way to one model.

    For budgets it may also have `max_tokens`, its own cap on the output; `base_url`, by which its prices are looked up;
    and `reports_cost = False`, if its `Usage` never has a `usd`.

    Set `prefill` only for a model that continues a trailing assistant message. Many ignore or refuse one.

    The built-in adapters send a `File` of text, such as CSV or JSON, as text. A tool's schema is sent in a form that
    providers take: `anyOf` and the like move from its top to its description, and Claude sees `page[size]` as
    `page_size_`. Arguments are still checked against your own schema, and reach the tool under their own names.
    """

    @property
    def model(self) -> str: ...

    @property
    def prefill(self) -> bool:
        """Whether the model continues a trailing assistant message."""

    def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Yield the reply, with `Usage` as a running total, or raise `ModelError`. Closing it hangs up.

        A stream that ends without a `Finish` counts as broken.
        """
