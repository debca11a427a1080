"""Parses a block of data, and validates it against the schema that applies."""

import configparser
import json
import tomllib

import jsonschema
import yaml

from .blocks import ROOT

SCHEMAS = ROOT / "schemas"


def check_data(block):
    values = _PARSERS[block.language](block.text)
    assert values, f"{block} is empty"
    for value in values:
        if schema := block.marks.get("schema") or _schema_of(value):
            jsonschema.validate(value, json.loads((SCHEMAS / schema).read_text()))


def _schema_of(value):
    match value:
        case {"schemaVersion": _, "event": _}:
            return "json-lines/output.json"
        case {"schemaVersion": _}:
            return "json-lines/input.json"
        case {"type": type, "cursor": _}:
            return f"events/{type if (SCHEMAS / f'events/{type}.json').exists() else 'emitted'}.json"
    return None


def _json(text):
    try:
        return [json.loads(text)]
    except ValueError:
        return [json.loads(line) for line in text.splitlines()]


def _ini(text):
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.read_string(text)
    return [dict(parser[section]) for section in parser.sections()]


_PARSERS = {
    "json": _json,
    "yaml": lambda text: list(yaml.safe_load_all(text)),
    "toml": lambda text: [tomllib.loads(text)],
    "ini": _ini,
}
