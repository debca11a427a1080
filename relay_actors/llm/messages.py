"""A conversation's history: plain data, the same for every provider."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import msgspec


class Text(msgspec.Struct, frozen=True, tag="text"):
    """Prose in a message, or more of it from an adapter."""

    text: str


class Image(msgspec.Struct, frozen=True, omit_defaults=True, tag="image"):
    """`url` may be a base64 `data:` URL. The provider fetches any other; this library does not."""

    url: str
    detail: Literal["auto", "low", "high"] = "auto"


class File(msgspec.Struct, frozen=True, tag="file"):
    """A document to attach to a message."""

    data: bytes
    media_type: str = "application/pdf"
    name: str = "file"


class Audio(msgspec.Struct, frozen=True, tag="audio"):
    """A recording to attach to a message."""

    data: bytes
    format: str = "wav"


class Reasoning(msgspec.Struct, frozen=True, tag="reasoning"):
    """A model's thinking, for display. What its provider needs back travels as `Opaque`."""

    text: str


class Opaque(msgspec.Struct, frozen=True, omit_defaults=True, tag="opaque"):
    """A block that only `provider` understands and must get back unchanged: signed thinking, a server-side tool."""

    provider: str
    data: dict[str, Any]
    prefix: str = ""
    """A digest of all that came before the block, if the provider takes it back only after the same."""


class ToolCall(msgspec.Struct, frozen=True, omit_defaults=True, tag="tool_call"):
    """`arguments` is always an object, whatever the model wrote, since providers reject any other history."""

    id: str
    name: str
    arguments: dict[str, Any]
    attached: Opaque | None = None
    """What else the provider put in the call, such as a signature. It goes back with it."""

    def attached_by(self, provider: str) -> dict[str, Any]:
        """What that provider attached to the call, or nothing if another did."""
        return self.attached.data if self.attached and self.attached.provider == provider else {}


class ToolResult(msgspec.Struct, frozen=True, omit_defaults=True, tag="tool_result"):
    """What came of a call: `value` as JSON data, or an `error`."""

    call_id: str
    name: str
    value: Any = None
    error: str | None = None

    @property
    def success(self) -> bool:
        return self.error is None

    @property
    def text(self) -> str:
        """The result as the model reads it."""
        if self.error is not None:
            return self.error
        return self.value if isinstance(self.value, str) else to_json(self.value)


Block = Text | Image | File | Audio | Reasoning | Opaque | ToolCall | ToolResult
Content = str | Text | Image | File | Audio | Sequence[str | Text | Image | File | Audio]
Purpose = Literal["answer", "describe", "summary"]


class Message(msgspec.Struct, frozen=True, omit_defaults=True):
    """One entry of a conversation's history, in a form that every provider can be given."""

    role: Literal["user", "assistant", "tool"]
    content: tuple[Block, ...]
    purpose: Purpose | None = None

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.content if isinstance(block, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.content if isinstance(block, ToolCall)]


def user(content: Content) -> Message:
    parts = content if isinstance(content, Sequence) and not isinstance(content, str | bytes) else [content]
    for part in parts:
        if not isinstance(part, str | Text | Image | File | Audio):
            raise TypeError(
                f"content must be a string, a Text, an Image, a File, an Audio or a list of them, got "
                f"{type(part).__name__}. Write data as text first, such as JSON."
            )
    return Message("user", tuple(Text(part) if isinstance(part, str) else part for part in parts))


def paired(messages: Iterable[Message], missing: str) -> Iterator[Message]:
    """The same history with exactly one result after each call. A call that had none fails with `missing`."""
    history = list(messages)
    if wrong := [message for message in history if not isinstance(message, Message)]:
        raise TypeError(f"history must hold Messages, or be the JSON that dump() gives, got {wrong[0]!r:.80}")
    results: dict[str, ToolResult] = {}
    mended: list[Message] = []
    for message in reversed(history):
        if message.role == "tool":
            results |= {block.call_id: block for block in message.content if isinstance(block, ToolResult)}
            continue
        if calls := message.calls:
            answers = (results.get(call.id) or ToolResult(call.id, call.name, error=missing) for call in calls)
            mended.append(Message("tool", tuple(answers)))
        mended.append(message)
        results = {}
    return reversed(mended)


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
