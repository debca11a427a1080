"""What a user's application sends beside a message's text.

It travels as `front_end` in the message's `metadata`, or in the `memo` of a spawn whose input is the message. So an
agent that knows nothing of it gets the text as it is. These fields are stored.
"""

from base64 import b64decode
from collections.abc import Collection
from contextlib import suppress
from mimetypes import guess_extension
from typing import Any, Literal

import msgspec
from msgspec import Struct

from relay_actors import AgentContext, InvalidInput, Question

from .tool_names import legal_name
from .tool_schemas import is_object

_AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav", "wave": "wav"}


class UnusableFrontEnd(InvalidInput):
    """The agent cannot take something that came with the message."""


class Attachment(Struct, frozen=True, omit_defaults=True):
    """`data` is Base64. With neither that nor a `url`, it is out of this system's reach."""

    type: Literal["image", "audio", "video", "document"]
    media_type: str | None = None
    data: str | None = None
    url: str | None = None

    @property
    def format(self) -> str:
        """As in `mp3` or `pdf`."""
        subtype = (self.media_type or "/octet-stream").partition("/")[2].partition(";")[0]
        return _AUDIO_FORMATS.get(subtype, subtype)

    @property
    def filename(self) -> str:
        """Some providers want one, and go by its ending."""
        return self.type + (guess_extension((self.media_type or "").partition(";")[0]) or "")

    @property
    def web_image(self) -> str | None:
        """Its URL, if it is one. Any other address might be fetched with the worker's own access."""
        return self.url if self.type == "image" and (self.url or "").startswith(("https://", "http://")) else None

    def content(self) -> tuple[bytes, str]:
        """Its bytes and their media type. Raises `UnusableFrontEnd`."""
        if self.data and self.media_type:
            with suppress(ValueError):
                return b64decode("".join(self.data.split()), validate=True), self.media_type
        raise UnusableFrontEnd(f"this agent cannot read the attached {self.type}: send it as Base64, with a media type")


class FrontEndTool(Struct, frozen=True, omit_defaults=True):
    """The application runs it. A call is a question with `front_end` in its details, and takes a `FrontEndResult`."""

    name: str
    description: str = ""
    parameters: Any = None

    @property
    def schema(self) -> dict[str, Any]:
        """Providers take only an object's."""
        given = self.parameters if isinstance(self.parameters, dict) else {}
        schema = {"type": "object", "properties": {}, **given}
        if not is_object(schema):
            raise UnusableFrontEnd(
                f"the parameters of the front end's tool {self.name!r} must be an object's JSON Schema"
            )
        return schema

    async def call(self, ctx: AgentContext[Any], id: str, arguments: Any) -> "FrontEndResult":
        """`id` is that of the call's `tool.called`."""
        details = {"id": id, "name": self.name, "arguments": arguments, "front_end": True}
        return await ctx.ask(f"What does {self.name} give in the front end?", type=FrontEndResult, details=details)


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

    def instructions(self) -> str:
        """The context and the state, for a model."""
        lines = [f"- {description}: {value}" for description, value in self.context]
        lines += [] if self.state is None else [f"- Its state: {msgspec.json.encode(self.state).decode()}"]
        return "\n".join(["The user's application gives this information:", *lines]) if lines else ""

    def tools_beside(self, own: Collection[str] = ()) -> dict[str, FrontEndTool]:
        """By the names that a model calls them. An application cannot put one in the place of the agent's `own`."""
        tools = {legal_name(each.name): each for each in self.tools}
        if taken := tools.keys() & own:
            raise UnusableFrontEnd(f"the front end's tool {min(taken)!r} has the name of one of the agent's: rename it")
        return tools

    def schemas_beside(self, own: Collection[str]) -> dict[str, dict[str, Any]]:
        """Those of `tools_beside`. Raises `UnusableFrontEnd` for a tool that a model could not be offered."""
        return {name: tool.schema for name, tool in self.tools_beside(own).items()}

    def without_attachments(self) -> "FrontEnd":
        """What holds for a turn. Attachments belong to their message."""
        return msgspec.structs.replace(self, attachments=())

    def refuse(self, taker: str, *members: str) -> None:
        """Raises `UnusableFrontEnd` if any of those members was sent."""
        if sent := [name for name in members if getattr(self, name) not in (None, ())]:
            raise UnusableFrontEnd(f"{taker} cannot take the front end's {' or '.join(sent)}: send the message without")

    def metadata(self) -> dict[str, Any] | None:
        return None if self == FrontEnd() else {"front_end": msgspec.to_builtins(self)}


def is_front_end_call(question: Question) -> bool:
    return isinstance(question.details, dict) and question.details.get("front_end") is True
