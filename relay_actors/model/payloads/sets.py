"""The order of sets in JSON: sorted, so that equal values are stored alike whatever the process's hash seed."""

from collections.abc import Mapping, Set
from typing import Any

from .json_text import parse, render
from .records import SEQUENCES, field_values, is_record, is_root_model


def with_sets_sorted(data: bytes, value: Any) -> bytes:
    document = parse(data)
    _sort(document, value)
    return render(document)


def sorted_json(items: list[Any]) -> list[Any]:
    """JSON values in an order that depends on nothing else."""
    if all(type(item) is str for item in items) or all(type(item) is int for item in items):
        return sorted(items)
    return sorted(items, key=render)


def _sort(node: Any, value: Any) -> None:
    """Sort in place the arrays of `node` that are sets in `value`, of which it is the JSON."""
    if not isinstance(node, (list, dict)):
        return
    if is_root_model(value):
        _sort(node, value.root)
    elif is_record(value):
        fields = field_values(value)
        if isinstance(node, dict):
            for key in node.keys() & fields.keys():
                _sort(node[key], fields[key])
        else:  # an array-like Struct, after its tag if it has one
            tagged = getattr(getattr(value, "__struct_config__", None), "tag", None) is not None
            _sort(node[tagged:], list(fields.values()))
    elif isinstance(node, dict):
        if isinstance(value, Mapping):
            for (key, child), item in zip(node.items(), value.values(), strict=False):
                _sort(child, value.get(key, item))
    elif isinstance(value, Set):
        if value and all(isinstance(item, Set) for item in value):
            for child in node:
                _sort(child, frozenset())
        node[:] = sorted_json(node)
    elif isinstance(value, SEQUENCES):
        for child, item in zip(node, value, strict=False):
            _sort(child, item)
