"""The text of public_api.txt, whose diff shows a reviewer what a change does to the public API."""

import re

import click

from relay_actors import Relay
from relay_actors.cli.common import exits
from relay_actors.cli.main import group
from relay_actors.model.failures import _ACTION_FAILURES
from relay_actors.server import create_app
from tests.architecture.exports import ROOT, exports

FILE = ROOT / "tests/architecture/public_api.txt"
HEADER = "# Written by scripts/api-snapshot. Signatures are in docs/reference/api.md, events in schemas/."


def listing():
    sections = (exports(), commands(group, "relay-actors"), exit_codes(), routes(), error_codes())
    return "\n\n".join([HEADER, *("\n".join(sorted(set(lines))) for lines in sections)]) + "\n"


def commands(command, name):
    context = click.Context(command)
    yield " ".join([name, *command.collect_usage_pieces(context)])
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            value = [] if option.is_flag else [option.make_metavar(context)]
            notes = ["(required)"] * option.required + [f"${option.envvar}"] * bool(option.envvar)
            yield " ".join([name, *option.opts, *option.secondary_opts, *value, *notes])
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            yield from commands(command.get_command(context, each), f"{name} {each}")


def exit_codes():
    for name, value in vars(exits).items():
        if name.isupper() and name[0] != "_" and isinstance(value, int):
            yield f"exit {value} {name.lower()}"


def routes():
    document = create_app(Relay("memory://"), tokens="never-served-to-anyone").openapi()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route, body = f"{method.upper()} {path}", _body_of(operation, document)
            yield " ".join([route, *(status for status in operation["responses"] if status.startswith("2"))])
            for each in operation.get("parameters", ()):
                if each["in"] != "path":
                    yield f"{route} {each['in']} {each['name']}" + " (required)" * each.get("required", False)
            for field in body.get("properties", ()):
                yield f"{route} body {field}" + " (required)" * (field in body.get("required", ()))


def _body_of(operation, document):
    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    for each in (schema, *schema.get("anyOf", ())):
        if "$ref" in each:
            return document["components"]["schemas"][each["$ref"].rpartition("/")[2]]
    return schema


def error_codes():
    """Those of exceptions, of the ways that a call fails, and of the gateway's refusals."""
    for thing in exports().values():
        if thing.is_class and "code" in thing.members and (code := re.fullmatch(r"'(\w+)'", str(thing["code"].value))):
            yield f"error {code[1]} {thing.name}"
    yield from (f"error {code}" for code in _ACTION_FAILURES)
    gateway = "".join(file.read_text() for file in (ROOT / "relay_actors/server").rglob("*.py"))
    yield from (f"error {code} {status}" for status, code in re.findall(r'Refusal\((\d+), "(\w+)"', gateway))
