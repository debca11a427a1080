"""A tool's JSON Schema in a form that providers take. One that they refuse fails the whole request.

Only what the model is shown changes: its arguments are still checked against the tool's own schema.
"""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from referencing.jsonschema import DRAFT202012

from relay_actors.llm.adapters.protocol import ToolSpec
from relay_actors.llm.messages import to_json
from relay_actors.protocols.tool_names import legal_name

_BRANCHES = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_BRANCHES, "not", "enum", "const")
_ARGUMENT_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def portable(tool: ToolSpec) -> ToolSpec:
    """What may not stand at the top of the schema moves to the description, and every array has `items`."""
    schema, description = deepcopy(tool.parameters), tool.description
    if rules := {key: schema.pop(key) for key in _NOT_AT_THE_TOP if key in schema}:
        description = f"{description}\nThe arguments must also satisfy this JSON Schema: {to_json(rules)}".lstrip()
        # A server that decodes by the schema would never write an argument that only a branch names.
        in_branches: dict[str, Any] = {name: {} for name in _names_in_branches(rules, schema.get("$defs", {}))}
        schema["properties"] = in_branches | schema.get("properties", {})
    _give_arrays_items(schema)
    return ToolSpec(tool.name, description, schema)


def argument_aliases(tool: ToolSpec) -> dict[str, str]:
    """Another name for each argument that Anthropic would refuse, such as `page[size]` or `$filter`."""
    names: dict[str, Any] = tool.parameters.get("properties", {})
    aliases: dict[str, str] = {}
    for name in names:
        if not _ARGUMENT_NAME.fullmatch(name):
            aliases[name] = legal_name(name, taken={*names, *aliases.values()})
    return aliases


def renamed(members: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in members.items()}


def _names_in_branches(schema: Any, definitions: dict[str, Any]) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    yield from schema.get("properties", ())
    if target := schema.get("$ref", "").removeprefix("#/$defs/"):
        others = {name: each for name, each in definitions.items() if name != target}  # It may refer to itself.
        yield from _names_in_branches(definitions.get(target), others)
    for branch in (branch for key in _BRANCHES for branch in schema.get(key, ())):
        yield from _names_in_branches(branch, definitions)


def _give_arrays_items(schema: Any) -> None:
    if not isinstance(schema, dict):
        return
    if isinstance(schema.get("items"), list):  # A tuple, as drafts before 2020-12 wrote it.
        schema["prefixItems"] = schema.pop("items")
    for part in DRAFT202012.subresources_of(schema):
        _give_arrays_items(part)
    if "array" in schema.get("type", ()) and not isinstance(schema.get("items"), dict):
        if schema.get("items") is False:
            schema.setdefault("maxItems", len(schema.get("prefixItems", ())))
        schema["items"] = {}
