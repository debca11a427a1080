"""What kind of answer a question's JSON Schema asks for."""

from typing import Any


def is_yes_or_no(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "boolean"


def takes_text(schema: Any) -> bool:
    """Whether what a person types can be the answer as it stands. If not, the answer is written as JSON."""
    return _takes_text(schema, schema.get("$defs", {}) if isinstance(schema, dict) else {})


def _takes_text(schema: Any, unvisited: dict[str, Any]) -> bool:
    if not isinstance(schema, dict) or not schema:
        return True
    if (name := schema.get("$ref", "").removeprefix("#/$defs/")) in unvisited:
        return _takes_text(unvisited[name], {other: each for other, each in unvisited.items() if other != name})
    return (
        "string" in schema.get("type", [])
        or any(isinstance(value, str) for value in (*schema.get("enum", ()), schema.get("const")))
        or any(_takes_text(each, unvisited) for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ())))
    )
