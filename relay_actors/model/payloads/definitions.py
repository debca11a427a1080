"""Rearranges the `$defs` of a generated JSON Schema."""

from collections.abc import Mapping
from typing import Any

from .text import render

DEFS = "#/$defs/"


def inline_root(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Replace a root `$ref` by its target, since model providers and MCP want to see `"type": "object"` there."""
    root = dict(schema)
    definitions = dict(root.pop("$defs", {}))
    if (reference := root.get("$ref", "")).startswith(DEFS):
        name = reference.removeprefix(DEFS)
        del root["$ref"]
        root = definitions[name] | root
        if render(reference) not in render(definitions):
            del definitions[name]
    return root | {"$defs": definitions} if definitions else root


def renamed(node: Any, prefix: str) -> Any:
    """A copy whose references point at definitions with `prefix` before their names."""
    if isinstance(node, Mapping):
        return {key: renamed(value, prefix) for key, value in node.items()}
    if isinstance(node, list):
        return [renamed(item, prefix) for item in node]
    return DEFS + prefix + node.removeprefix(DEFS) if isinstance(node, str) and node.startswith(DEFS) else node
