"""Input lines: six versioned types and three legacy ones, checked and brought to one form."""

from dataclasses import dataclass
from typing import Any, Literal

from relay_actors import InvalidPayload, Schema

from .lines import VERSION

_JSON: Schema[Any] = Schema.of(Any)

Verb = Literal["say", "approve", "reject", "answer", "retry", "abort", "stop"]

_SHARED = {
    "images": {"type": "array", "items": {"type": "string"}},
    "questionId": {"type": "string", "description": "The question that this answers; without it, the oldest that fits"},
}
_RESPONSES: dict[str, Verb] = {"messageResponse": "say", "retry_clicked": "retry", "objectResponse": "answer"}
_BUTTONS: dict[str, Verb] = {"yesButtonClicked": "approve", "noButtonClicked": "reject"}
_VERBS: dict[str, Verb] = {
    "user_input": "say",
    "approval": "approve",
    "rejection": "reject",
    "abort": "abort",
    "stop": "stop",
    "cancelTask": "abort",
}

_VERSIONED = {
    "type": "object",
    "properties": {
        "schemaVersion": {"const": VERSION},
        "type": {"enum": ["user_input", "approval", "rejection", "abort", "response", "stop"]},
        "response": {"enum": list(_RESPONSES)},
        "content": {"type": "string", "description": "For an objectResponse, JSON in a string"},
        "metadata": {"type": "object"},
        **_SHARED,
    },
    "required": ["type"],
    "if": {"properties": {"type": {"const": "response"}}, "required": ["type"]},
    "then": {"required": ["response"]},
}
_LEGACY = {
    "type": "object",
    "properties": {
        "type": {"enum": ["askResponse", "respondToApproval", "cancelTask"]},
        "askResponse": {"type": "string", "examples": [*_BUTTONS, *_RESPONSES]},
        "approved": {"type": "boolean"},
        "text": {"type": "string"},
        **_SHARED,
    },
    "required": ["type"],
}
INPUT_SCHEMA: dict[str, Any] = {
    "title": f"An input line of the JSON-lines contract {VERSION}",
    "description": "A line without a schemaVersion is in the legacy form. Other members are allowed, and ignored.",
    "if": {"required": ["schemaVersion"]},
    "then": _VERSIONED,
    "else": _LEGACY,
}


class BadInput(Exception):
    """A line cannot be read, or cannot be acted on now."""


@dataclass(frozen=True, slots=True)
class Input:
    verb: Verb
    content: str = ""
    images: tuple[str, ...] = ()
    question: str | None = None

    @property
    def message(self) -> Any:
        return {"text": self.content, "images": list(self.images)} if self.images else self.content


def parse(text: bytes) -> Input:
    try:
        line = _JSON.decode(text)
        versioned = isinstance(line, dict) and "schemaVersion" in line
        Schema.of(_VERSIONED if versioned else _LEGACY).decode(text)
    except InvalidPayload as error:
        raise BadInput(f"the line was ignored: {error}") from None
    content = line.get("content" if versioned else "text", "")
    return Input(_verb(line), content, tuple(line.get("images", ())), line.get("questionId"))


def _verb(line: dict[str, Any]) -> Verb:
    match line["type"]:
        case "response":
            return _RESPONSES[line["response"]]
        case "respondToApproval":
            return "approve" if line.get("approved") else "reject"
        case "askResponse":
            return (_BUTTONS | _RESPONSES).get(line.get("askResponse", ""), "say")
        case type:
            return _VERBS[type]
