"""Digests of the parts of an operation. They tell which part has changed, and keep its text out of the log."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

import msgspec

from ....model.events.entries import Fields
from ....model.payloads import canonical
from ....model.settings import JSON

_ANNOTATIONS = ("title", "description")


def argument_digests(args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    """Those of a step's arguments: by their names, or by their places from 1."""
    return _digests({**{str(place): value for place, value in enumerate(args, 1)}, **kwargs})


def question_digests(asked: Fields) -> str:
    """Those of what a person sees beside a question's text."""
    details, schema = JSON.decode(asked.get("details", "null")), JSON.decode(asked["schema"])
    return _digests({"details": details, "type": _shape(schema)})


def changed_parts(recorded: str, made: str) -> list[str]:
    """None has changed if either side has no digests."""
    if not recorded or not made or recorded == made:
        return []
    old, new = msgspec.json.decode(recorded), msgspec.json.decode(made)
    return [f"argument {name}" if name.isdecimal() else name for name in old | new if old.get(name) != new.get(name)]


def _digests(parts: Mapping[str, object]) -> str:
    digests = {name: blake2b(canonical(value), digest_size=6).hexdigest() for name, value in parts.items()}
    return msgspec.json.encode(digests).decode()


def _shape(schema: Any) -> Any:
    """A JSON Schema without its wording, or its rule for unknown keys: neither changes what an answer means."""
    if isinstance(schema, list):
        return list(map(_shape, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: _shape(value)
        for key, value in schema.items()
        if not (key in _ANNOTATIONS and isinstance(value, str)) and (key, value) != ("additionalProperties", False)
    }
