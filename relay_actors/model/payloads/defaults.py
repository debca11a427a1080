"""Fields that hold a default: which of them a model was not given, and what a factory made for those that JSON lacks.

Stored JSON has every field, so that a reader with no type sees them all and a changed default changes nothing stored.
One that its model was not given has a space and a tab after its colon. To JSON that is only white space, and no string
can hold a bare tab.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from .codec import Codec
from .json_text import parse, parse_exact, render
from .records import SEQUENCES, fields_of, is_model, is_root_model
from .registry import codec_for

_MARK = b" \t"
_NESTED = (dict, list)


class _Unset:
    def __init__(self, value: Any) -> None:
        self.value = value


def _render_unset(node: Any) -> msgspec.Raw:
    return msgspec.Raw(_MARK + _render(node.value) if type(node) is _Unset else render(node))


_render = msgspec.json.Encoder(enc_hook=_render_unset).encode


def with_unset_marked(data: bytes, *values: Any) -> bytes:
    """`data` is the JSON of each of `values`."""
    if type(values[0]) is msgspec.Raw and (text := bytes(values[0])).replace(_MARK, b"") == data:
        return text  # It has been written before, and keeps the marks that it got then.
    if data.count(b"{") == 1 and (keys := _keys_of(values[0].__class__)):  # a model with no other in it needs no walk
        given = values[0].__pydantic_fields_set__
        for name, key in keys:
            if name not in given:
                data = data.replace(key, key + _MARK)
        return data
    document = parse(data)
    return _render(document) if _mark(document, *values) else data


def restore_unset(data: bytes | str, value: Any) -> None:
    """Tell the models in `value`, which was read from `data`, which fields they were not given."""
    data = data.encode() if isinstance(data, str) else bytes(data)
    if b"\t" not in data:
        return
    if data.count(b"{") == 1 and (keys := _keys_of(value.__class__)):
        value.__pydantic_fields_set__.difference_update([name for name, key in keys if key + _MARK in data])
        return
    # A parser drops white space, so each mark moves to the end of its key.
    for node, record in _records(parse(data.replace(b'":' + _MARK, b'\\u0000":')), value):
        if given := getattr(record, "__pydantic_fields_set__", None):
            given -= {field.name for field in fields_of(record.__class__) or () if field.key + "\0" in node}


def with_made_defaults(codec: Codec, data: str, value: Any) -> bytes | None:
    """`data` with what factories made as it was read as `value`. None if they made nothing that JSON can hold."""
    document, made = parse_exact(data)[0], False
    try:
        for node, record in list(_records(document, value)):
            made |= _fill(node, record)
        if made and codec.load(render(document)) == value:
            _mark(document, value)
            return _render(document)
    except Exception:  # from a serializer, a validator or an __eq__: a type that is only ever read may have any
        return None
    return None


@lru_cache(maxsize=4096)
def _keys_of(cls: Any) -> list[tuple[str, bytes]]:
    """The name of each of a model's fields, and its key as JSON text. Empty for any other class."""
    fields = fields_of(cls) if is_model(cls) and not cls.__pydantic_root_model__ else None
    return [(field.name, render(field.key) + b":") for field in fields or ()]


def _fill(node: Any, record: Any) -> bool:
    fields = fields_of(record.__class__) or ()
    if type(node) is list:  # an array-like Struct
        rest = parse(codec_for(type(record)).dump(record))[len(node) :]
        node += rest
        return bool(rest)
    given = getattr(record, "__pydantic_fields_set__", ())
    lacking = [field.key for field in fields if field.may_vary and field.key not in node and field.name not in given]
    whole = parse(codec_for(type(record)).dump(record)) if lacking else {}
    node |= (made := {key: whole[key] for key in lacking if key in whole})
    return bool(made)


def _mark(document: Any, *values: Any) -> bool:
    unset = [
        (node, field.key)
        for value in values
        for node, record in _records(document, value)
        if (given := getattr(record, "__pydantic_fields_set__", None)) is not None
        for field in fields_of(record.__class__) or ()
        if field.name not in given and field.key in node
    ]
    for node, key in unset:
        if type(node[key]) is not _Unset:
            node[key] = _Unset(node[key])
    return bool(unset)


def _records(node: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    """Each record in `value`, after its part of `node`. A set has no order to pair its items by."""
    children: Any = ()
    if is_root_model(value):
        children = [(node, value.root)]
    elif (fields := fields_of(value.__class__)) is not None:
        if type(node) is dict:
            yield node, value
            children = [(node.get(f.key) or node.get(f.key + "\0"), getattr(value, f.name, None)) for f in fields]
        elif type(node) is list and isinstance(value, msgspec.Struct):
            yield node, value
            children = zip(
                node[value.__struct_config__.tag is not None :], msgspec.structs.astuple(value), strict=False
            )
    elif type(node) is dict and isinstance(value, Mapping):
        by_name = all(type(key) is str for key in value)
        children = zip(map(node.get, value) if by_name else node.values(), value.values(), strict=False)
    elif type(node) is list and isinstance(value, SEQUENCES):
        children = zip(node, value, strict=False)
    for child, item in children:
        if type(child) in _NESTED:
            yield from _records(child, item)
