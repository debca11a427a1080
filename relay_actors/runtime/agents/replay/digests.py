"""Digests of the parts of an operation. They tell which part has changed, and keep its text out of the log."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

import msgspec

from ....model.events.entries import Fields
from ....model.payloads.canonical import canonical, canonical_call
from ....model.settings import JSON

_ANNOTATIONS = ("title", "description")
_encode = msgspec.json.Encoder().encode


def step_arguments(args: Sequence[object], kwargs: Mapping[str, object]) -> tuple[bytes, str]:
    """Their canonical form as a whole, and the digest of each: by its name, or by its place from 1."""
    listed = {str(place): canonical(value) for place, value in enumerate(args, 1)}
    named = {name: canonical(value) for name, value in kwargs.items()} if kwargs else {}
    return canonical_call(listed.values(), named), _digests(listed | named)


def question_digests(asked: Fields) -> str:
    """Those of what a person sees beside a question's text."""
    details, schema = JSON.decode(asked.get("details", "null")), JSON.decode(asked["schema"])
    return _digests({"details": canonical(details), "type": canonical(_shape(schema))})


def changed_parts(recorded: str, made: str) -> list[str]:
    """None has changed if either side has no digests."""
    if not recorded or not made or recorded == made:
        return []
    old, new = msgspec.json.decode(recorded), msgspec.json.decode(made)
    return [f"argument {name}" if name.isdecimal() else name for name in old | new if old.get(name) != new.get(name)]


def _digests(forms: Mapping[str, bytes]) -> str:
    return _encode({name: blake2b(form, digest_size=6).hexdigest() for name, form in forms.items()}).decode()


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
