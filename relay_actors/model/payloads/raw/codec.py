"""Reads and writes plain JSON, checked against a JSON Schema."""

from itertools import chain, islice
from typing import Any

from ...errors import InvalidSchema
from ..codec import Codec, JsonSchema
from ..text import malformed, parse, render
from ..wording import MAX_ISSUES, invalid, refusal
from .issues import issues_of
from .patterns import time_budget
from .validator import validator_for


class RawCodec(Codec):
    has_any = True

    def __init__(self, text: bytes) -> None:
        self._schema: JsonSchema = parse(text)
        try:
            self._validator = validator_for(parse(text))
        except RecursionError:
            raise InvalidSchema("the JSON Schema is nested too deeply") from None

    def dump(self, value: Any) -> bytes:
        return render(value)

    def load(self, data: bytes | str) -> Any:
        document = parse(data)
        try:
            with time_budget():
                errors = list(islice(self._validator.iter_errors(document), MAX_ISSUES))
        except RecursionError as error:
            raise malformed(error) from None
        except OverflowError:
            raise refusal((), "holds a number too large to check") from None
        if errors:
            raise invalid(chain.from_iterable(map(issues_of, errors)))
        return document

    def json_schema(self) -> JsonSchema:
        return self._schema
