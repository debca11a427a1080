"""What kind of answer a question's JSON Schema asks for."""

from typing import Any


def is_yes_or_no(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "boolean"


def takes_text(schema: Any) -> bool:
    """Whether what a person types can be the answer as it stands. If not, the answer is written as JSON."""
    if not isinstance(schema, dict) or not schema:
        return True
    return (
        "string" in schema.get("type", [])
        or any(isinstance(value, str) for value in (*schema.get("enum", ()), schema.get("const")))
        or any(map(takes_text, (*schema.get("anyOf", ()), *schema.get("oneOf", ()))))
    )
