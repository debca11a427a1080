"""`Schema`: a payload type, whichever library or JSON Schema describes it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from ..annotations import resolve
from ..errors import InvalidPayload, InvalidSchema, LimitExceeded
from .codec import PARSER_KEYWORD, Codec, JsonSchema
from .defaults import restore_unset, with_made_defaults
from .encoding import encode
from .json_text import MAX_BYTES, MAX_DEPTH, parse_exact
from .registry import codec_for
from .strict import refuse_dropped

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")
U = TypeVar("U")


class Schema(Generic[T]):
    r"""Checks, writes and reads the payloads of one type. Get one from `Schema.of`.

    A mix of libraries in which one would ignore the other's rule raises `InvalidSchema`:

    - a Struct or a `msgspec.Meta` inside a model;
    - a pydantic constraint in the same type as a Struct or a `Meta`, unless it is inside a model;
    - a union of a Struct and a model, or of untagged Structs.

    Under `from __future__ import annotations`, Python keeps no link from an annotation to a class defined inside a
    function. A handler may still name such a class, and so may a step whose body uses it; a field of a dataclass,
    Struct or TypedDict may not. Where the class cannot be found, `InvalidSchema` says so: move it to the top level of
    the module.

    A container comes back as the one that its type declares: a `Counter` in a `dict` field is an equal, plain `dict`.

    A pydantic model comes back knowing which fields it was given, so `model_dump(exclude_unset=True)` serves for a
    partial update. A model in a set, or in an actor's snapshot, does not. JSON from a sender with no type may lack a
    field that has a `default_factory`. In an agent's input, in a message and in an answer, what the factory makes at
    the first reading is recorded, and every replay and retry gets that value.

    `Any` and raw schemas read plain JSON. On writing, an instance is checked against its own class and becomes an
    object, a tuple becomes an array, and a datetime, `Decimal`, `UUID`, path or enum becomes its JSON form. They come
    back as JSON, not as what they were. Sets, bytes and keys other than strings are refused, except in an instance
    whose class declares them.

    Raw schemas follow draft 2020-12, or the draft from 4 to 2019-09 that `$schema` names. `true` and `false` are
    schemas.

    - Nothing is fetched. A remote or dangling `$ref`, or an unknown `$schema`, raises `InvalidSchema`.
    - `format` is checked for `date-time`, `date`, `time`, `uuid`, `email`, `uri`, `ipv4` and `ipv6`, in what is sent
      and not in what is already stored. A time may lack its offset. Other formats are annotations.
    - `multipleOf` goes by decimal digits: 19.99 is a multiple of 0.01.
    - Patterns are ECMA-262's: `\d`, `\w` and `\b` know only ASCII, and `\p{L}` is a letter of any script.
    - A payload whose matches take over a quarter of a second, beyond 20 µs each, is refused. A pattern in a type's own
      annotations is run by its library, with no timeout.

    Raw schemas pass the 2020-12 files of the JSON Schema Test Suite, apart from seven groups that need a remote schema
    and are refused. The suite's optional files and `refRemote.json` are not run.
    """

    def __init__(self, codec: Codec, *, strict: bool = False) -> None:
        self._codec = codec
        self._strict = strict

    @overload
    @staticmethod
    def of(spec: Schema[U]) -> Schema[U]: ...
    @overload
    @staticmethod
    def of(spec: None) -> Schema[None]: ...
    @overload
    @staticmethod
    def of(spec: JsonSchema) -> Schema[Any]: ...
    @overload
    @staticmethod
    def of(spec: TypeForm[U]) -> Schema[U]: ...
    @staticmethod
    def of(spec: object) -> Schema[Any]:
        """The schema of a type or of a JSON Schema; cached. Raises `InvalidSchema` if `spec` cannot serve."""
        if isinstance(spec, type) or spec is None:
            return _of_class(spec)
        if isinstance(spec, Schema):
            return spec
        if isinstance(spec, (bool, Mapping)):
            try:
                return _of_json(encode(codec_for(Any), spec, MAX_BYTES, MAX_DEPTH))
            except (InvalidPayload, LimitExceeded) as error:
                raise InvalidSchema(f"the JSON Schema is not JSON: {error}") from None
        return _of_codec(codec_for(spec))

    @staticmethod
    def resolve(annotation: Any, function: Callable[..., Any]) -> Any:
        """The type that one of `function`'s annotations names, read as a handler's are; `Any` for an empty one.

        Its other annotations may name what exists only for type checkers. Raises `InvalidSchema` if this one does.
        """
        return resolve(annotation, function)

    def encode(
        self, value: T, *, max_bytes: int = MAX_BYTES, max_depth: int = MAX_DEPTH, mark_unset: bool = False
    ) -> bytes:
        """Write `value` as compact UTF-8 JSON.

        Raises `InvalidPayload` if it breaks the type or would not be read back equal, and `LimitExceeded` if it is
        too large or too deep. With `mark_unset`, white space tells `decode` which fields a model was not given.

        `encode` validates instances again, so a mutated or `model_construct`ed one is caught. It also takes JSON that
        stands for the type, such as a dict for a model, and stores it as it would the instance. JSON text may be given
        as `msgspec.Raw(text)`.

        `InvalidPayload.issues` holds up to 20 faults. A cycle is `LimitExceeded`.
        """
        return encode(self._for_new_data, value, max_bytes, max_depth, mark_unset)

    def decode(self, data: bytes | str) -> T:
        """Read JSON as this type, or raise `InvalidPayload`.

        It ignores unknown keys, since it reads what is stored and what a client with a newer type has sent. A class
        needs `extra` also for keys that a `mode="before"` validator renames. A raw schema keeps its own
        `additionalProperties`. In a union with a plain `dict`, a value with a key that the class does not know is read
        as the `dict`, whole.
        """
        value: T = self._codec.load(data)
        if self._strict:
            refuse_dropped(self._codec, parse_exact(data)[0], value)
        if self._codec.has_unset:
            restore_unset(data, value)
        return value

    def _with_defaults(self, text: str, value: T) -> str | None:
        """`text` with the defaults that factories made as it was read as `value`, or None if they made none."""
        data = with_made_defaults(self._codec, text, value) if self._codec.has_factories else None
        return data.decode() if data else None

    @cached_property
    def strict(self) -> Schema[T]:
        """This schema for raw input: `decode` refuses unknown keys and rounded numbers, as `encode` always does.

        Its JSON Schemas refuse unknown keys too. A class that sets `extra` keeps its own rule. For a raw JSON Schema,
        it is `format` that both check.
        """
        if self._codec.with_formats is not self._codec:
            return Schema(self._codec.with_formats)
        return Schema(self._codec, strict=True) if self._codec.is_typed and not self._strict else self

    @property
    def json_schema(self) -> JsonSchema:
        """The JSON Schema of what `encode` writes and `decode` reads. The copy is the caller's own."""
        return deepcopy(self._json_schema)

    def portable(self) -> JsonSchema:
        """A JSON Schema from which `Schema.of` enforces this type in another process.

        Raises `InvalidSchema` if the type has a rule that would be lost on the way.

        A `result_schema` is checked by a worker that may not have your type, so it is sent as `portable()`. That is
        `json_schema` with the keyword `x-relay-parser`, which turns on the checks of dates, times, UUIDs, decimals and
        base64. With it, `pattern` and `multipleOf` mean what they do to the type's library.

        A type with a rule that JSON Schema cannot carry is refused, and the message names the rule: a validator (also
        those behind pydantic's URL and path types), `__post_init__`, a bound on a datetime, a `Decimal` or bytes, or
        dict keys that are bounded integers or floats.
        """
        if rule := next(iter(self._codec.unportable_rules()), None):
            raise InvalidSchema(
                f"{self._codec.name} cannot be checked in another process: JSON Schema cannot carry {rule}. "
                "Use a type without that rule, or a JSON Schema."
            )
        schema = self.json_schema
        if self._codec.parser and isinstance(schema, Mapping) and schema:
            return {**schema, PARSER_KEYWORD: self._codec.parser}
        return schema

    @cached_property
    def _for_new_data(self) -> Codec:
        return self._codec.with_formats

    @cached_property
    def _json_schema(self) -> JsonSchema:
        return self._codec.json_schema(closed=self._strict)

    def __repr__(self) -> str:
        return f"Schema.of({self._codec.name})" + (".strict" if self._strict else "")


_of_codec: Callable[[Codec], Schema[Any]] = lru_cache(maxsize=4096)(Schema)


@lru_cache(maxsize=4096)
def _of_class(cls: type | None) -> Schema[Any]:
    """A class is its own key, which is quicker: each typed message looks one up."""
    return _of_codec(codec_for(cls))


@lru_cache(maxsize=1024)
def _of_json(text: bytes) -> Schema[Any]:
    from .raw.codec import RawCodec  # jsonschema is slow to import

    return Schema(RawCodec(text))
