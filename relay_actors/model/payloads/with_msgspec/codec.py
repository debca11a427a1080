"""The codec of the types that msgspec validates. A class that it does not know goes to a `foreign` codec."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import inspect

from ...errors import InvalidPayload, InvalidSchema, Issue
from ..codec import Codec, JsonSchema
from ..json_text import MALFORMED, malformed, parse, render
from ..messages import invalid, invalid_at
from ..strict import schema_codec, with_decimals_quoted
from .json_schema import Description

# Past this size, asking jsonschema for the details would hold up the event loop.
_EXPLAIN_UP_TO = 64 * 1024
_LOCATED = re.compile(r"(.*?)(?: - at (?:`key` in )?`(\$[^`]*)`)?", re.DOTALL)


class MsgspecCodec(Codec):
    parser = "msgspec"

    def __init__(self, spec: Any, foreign: Callable[[Any], Codec]) -> None:
        self._foreign = foreign
        self.dump = msgspec.json.Encoder(enc_hook=lambda value: parse(foreign(type(value)).dump(value))).encode
        self._decode = msgspec.json.Decoder(spec, dec_hook=self._load_foreign).decode
        # msgspec takes any class on trust until a value comes. Describing the type refuses an unusable one now.
        self._type = inspect.type_info(spec)
        self._description = Description(self._type, foreign)
        self.rounds_decimals = self._description.rounds_decimals

    def load(self, data: bytes | str) -> Any:
        if self.rounds_decimals:
            data = with_decimals_quoted(self, data)
        try:
            return self._decode(data)
        except msgspec.ValidationError as error:
            raise self._explain(data, error) from None
        except MALFORMED as error:
            raise malformed(error) from None
        except Exception as error:  # from a __post_init__
            raise invalid_at((), f"is invalid: {error!r}") from error

    def json_schema(self, *, closed: bool = False) -> JsonSchema:
        return (Description(self._type, self._foreign, closed=True) if closed else self._description).schema

    def unportable_rules(self) -> Iterable[str]:
        return self._description.unportable_rules

    def _load_foreign(self, cls: Any, node: Any) -> Any:
        if cls is object:
            return node
        try:
            return self._foreign(cls).load(render(node))
        except InvalidPayload as error:
            raise ValueError(str(error)) from error  # msgspec adds the path to a ValueError

    def _explain(self, data: bytes | str, error: msgspec.ValidationError) -> InvalidPayload:
        """msgspec names one fault, without the value or any dict key on its path. The type's JSON Schema names all."""
        located = _LOCATED.fullmatch(str(error))
        message, path = (located[1], located[2] or "$") if located else (str(error), "$")
        cause = error.__cause__
        if cause and isinstance(foreign := cause.__cause__, InvalidPayload):
            return invalid(Issue(path + inner.path[1:], inner.message) for inner in foreign.issues)
        if cause is None and len(data) <= _EXPLAIN_UP_TO:
            try:
                schema_codec(self, closed=False).load(data)
            except InvalidPayload as explained:
                return explained
            except InvalidSchema:  # a pattern that only `re` takes, say
                pass
        return invalid([Issue(path, f"is invalid: {message}")])
