"""What is promised outside Python: commands, routes, events and codes."""

import json
import re

import click

from relay_actors import Relay
from relay_actors.cli.common import exits
from relay_actors.cli.main import group
from relay_actors.model.failures import _ACTION_FAILURES
from relay_actors.server import create_app


def _optional(required):
    return set() if required else {"optional"}


def commands(command=group, name="relay-actors"):
    api, position = {name: set()}, 0
    for each in command.params:
        promises = _optional(each.required) | {f"'{choice}'" for choice in getattr(each.type, "choices", ())}
        if isinstance(each, click.Argument):
            api[f"{name}(argument {position})"] = promises
            position += 1
        elif not each.hidden:
            promises |= {"flag" if each.is_flag else "value", *([f"env:{each.envvar}"] if each.envvar else [])}
            api |= {f"{name}({flag})": promises for flag in (*each.opts, *each.secondary_opts)}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for each in command.list_commands(context):
            api |= commands(command.get_command(context, each), f"{name} {each}")
    return api


def exit_codes():
    codes = {name: value for name, value in vars(exits).items() if re.fullmatch("[A-Z][A-Z_]+", name)}
    return {f"exit {value}": {name.lower()} for name, value in codes.items() if isinstance(value, int)}


def routes(document=None):
    document = document or create_app(Relay("memory://"), tokens="never-served-to-anyone").openapi()
    api = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            name = f"{method.upper()} {path}"
            api[name] = {f"status:{status}" for status in operation["responses"] if status.startswith("2")}
            for each in operation.get("parameters", ()):
                api[f"{name}({each['in']} {each['name']})"] = _optional(each.get("required"))
            body = _body_of(operation, document)
            for field in body.get("properties", ()):
                api[f"{name}(body {field})"] = _optional(field in body.get("required", ()))
    return api


def _body_of(operation, document):
    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    for each in (schema, *schema.get("anyOf", ())):
        if "$ref" in each:
            return document["components"]["schemas"][each["$ref"].rpartition("/")[2]]
    return schema


def events(root):
    """Each type with the fields of its JSON. The schemas are generated, and another test keeps them current."""
    files = (root / "schemas/events").glob("*.json")
    return {f"event {file.stem}": set(json.loads(file.read_text())["properties"]) for file in files}


def error_codes(root):
    """Those that are no class's own: the ways that a call fails, and the gateway's refusals."""
    gateway = "".join(file.read_text() for file in (root / "relay_actors/server").rglob("*.py"))
    refusals = {
        f"error {code}": {f"status:{status}"} for status, code in re.findall(r'Refusal\((\d+), "(\w+)"', gateway)
    }
    return {f"error {code}": set() for code in _ACTION_FAILURES} | refusals
