"""A parameter's value as OpenAPI's `style` and `explode` say to write it. Most styles are RFC 6570's expansions."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from relay_actors.llm.errors import require

_OPERATORS = {"simple": "", "label": ".", "matrix": ";", "form": "?"}
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}
# What `allowReserved` lets through, once escaped. `&`, `=`, `+` and `#` are left out: they would change the query.
_RESERVED = re.compile("|".join(quote(character, safe="") for character in ":/?@!$'()*,;") + "|%25(?=[0-9A-Fa-f]{2})")


def in_path(value: Any, parameter: Mapping[str, Any]) -> str:
    return _expand(parameter["name"], _content(value, parameter), parameter, "simple")


def in_header(value: Any, parameter: Mapping[str, Any]) -> str:
    return unquote(in_path(value, parameter))


def in_query(value: Any, parameter: Mapping[str, Any]) -> list[str]:
    """Each `name=value`, escaped. A cookie and a form's field are written in the same way."""
    name, value, style = parameter["name"], _content(value, parameter), parameter.get("style")
    if style == "deepObject" and isinstance(value, dict | list):
        return [pair for key, leaf in _leaves(name, value) for pair in in_query(leaf, {"name": key})]
    if style in _DELIMITERS and isinstance(value, dict | list) and not parameter.get("explode"):
        items = [part for pair in value.items() for part in pair] if isinstance(value, dict) else value
        value = _DELIMITERS[style].join(map(as_text, items))
    written = _expand(name, value, parameter, "form").removeprefix("?")
    if parameter.get("allowReserved"):
        written = _RESERVED.sub(lambda escape: unquote(escape[0]), written)
    return written.split("&") if written else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _content(value: Any, parameter: Mapping[str, Any]) -> Any:
    """A parameter with `content` is one string, in that media type."""
    if not (content := parameter.get("content")):
        return value
    return json.dumps(value) if any("json" in media_type for media_type in content) else as_text(value)


def _expand(name: str, value: Any, parameter: Mapping[str, Any], usual_style: str) -> str:
    style = parameter.get("style") or usual_style
    operator = _OPERATORS.get(style, _OPERATORS[usual_style])
    star = "*" if parameter.get("explode", style == "form") else ""
    if isinstance(value, dict):
        value = [(key, as_text(member)) for key, member in value.items() if member is not None]  # A dict is sorted.
    else:
        value = [as_text(item) for item in value] if isinstance(value, list) else as_text(value)
    variable = quote(name, safe="")  # A template has its own use for `,`, `:` and `*`.
    written: str = require("uritemplate", extra="openapi").expand(f"{{{operator}{variable}{star}}}", {variable: value})
    return written


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """OpenAPI defines only one level of `deepObject`. The APIs that nest it go on in the same way: `a[b][0]`."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name}[{key}]", member)
    elif value is not None:
        yield name, value
