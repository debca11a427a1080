"""What a user's application sends beside a message's text.

It travels as `front_end` in the message's `metadata`, or in the `memo` of a spawn whose input is the message. So an
agent that knows nothing of it gets the text as it is. These fields are stored.
"""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from relay_actors import Question


class Attachment(Struct, frozen=True, omit_defaults=True):
    """`data` is Base64. With neither that nor a `url`, it is out of this system's reach."""

    type: Literal["image", "audio", "video", "document"]
    media_type: str | None = None
    data: str | None = None
    url: str | None = None


class FrontEndTool(Struct, frozen=True, omit_defaults=True):
    """The application runs it. A call is a question with `front_end` in its details, and takes a `FrontEndResult`."""

    name: str
    description: str = ""
    parameters: Any = None


class FrontEndResult(Struct, frozen=True, omit_defaults=True):
    content: str = ""
    error: str | None = None


class EditedCall(Struct, frozen=True):
    """An answer to a tool's approval: run it, with these in place of all of its arguments."""

    arguments: dict[str, Any]


class FrontEnd(Struct, frozen=True, omit_defaults=True):
    """`context` has pairs of a description and a value."""

    attachments: tuple[Attachment, ...] = ()
    state: Any = None
    context: tuple[tuple[str, str], ...] = ()
    tools: tuple[FrontEndTool, ...] = ()

    @classmethod
    def read(cls, metadata: Any) -> "FrontEnd":
        """Anyone can send anything as metadata, so what does not fit counts as none."""
        try:
            return msgspec.convert(metadata["front_end"], cls)
        except (TypeError, KeyError, msgspec.ValidationError):
            return cls()

    def metadata(self) -> dict[str, Any] | None:
        return None if self == FrontEnd() else {"front_end": msgspec.to_builtins(self)}


def is_front_end_call(question: Question) -> bool:
    return isinstance(question.details, dict) and question.details.get("front_end") is True
