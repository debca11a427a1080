"""Reads an OpenAPI document from a JSON or YAML file."""

import json
import re
from pathlib import Path
from typing import Any

from relay_actors.llm.errors import require

# OpenAPI's YAML has only JSON's types. PyYAML's own rules would make false of NO, 750 of 12:30 and a date of a date.
_SCALARS = {
    "null": "null|Null|NULL|~|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}


def load(path: Path) -> Any:
    text = path.read_text(encoding="utf-8-sig")
    return json.loads(text) if path.suffix == ".json" else _from_yaml(text)


def _from_yaml(text: str) -> Any:
    yaml = require("yaml", extra="openapi")
    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {"yaml_implicit_resolvers": {}})
    for tag, pattern in _SCALARS.items():
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)
    return json.loads(json.dumps(yaml.load(text, loader), default=str))  # Keys such as 200 become strings.
