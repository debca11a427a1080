"""Checks shell commands without running them: their programs, flags, extras and paths exist."""

import itertools
import re
import shlex
import subprocess
import tomllib

import click
import yaml

from relay_actors.cli.main import group

from .blocks import ROOT

WRAPPED = {"scripts/bench": "benchmarks/__main__.py", "scripts/chaos": "tests/chaos/__main__.py"}


def check_commands(script):
    syntax = subprocess.run(["bash", "-n"], input=script, text=True, capture_output=True)
    assert syntax.returncode == 0, syntax.stderr
    for line in script.replace("\\\n", " ").splitlines():
        for command in _split(shlex.split(line, comments=True)):
            _check(command)


def _split(words):
    return [list(part) for joins, part in itertools.groupby(words, lambda word: word in ("|", "&&")) if not joins]


def _check(words):
    for word in words:
        if re.match(r"(scripts|tests|workers|benchmarks|\.ci)/", word):
            assert (ROOT / word).exists(), f"there is no {word}"
    match words:
        case [assignment, *rest] if re.match(r"\w+=", assignment):
            _check(rest)
        case ["relay-actors", *arguments]:
            _check_cli(arguments)
        case ["docker", "compose", *arguments]:
            _check_services(arguments)
        case [*_] if "install" in words:
            _check_extras(words)
        case [*_] if program := next((word for word in words if re.match(r"(scripts|tests|benchmarks)/", word)), None):
            for flag in _flags(words[words.index(program) :]):
                source = (ROOT / WRAPPED.get(program, program)).read_text()
                assert re.search(rf"{flag}(?![\w-])", source), f"{program} has no {flag}"


def _flags(words):
    return [word.partition("=")[0] for word in words if re.match(r"--\w", word) and word != "--help"]


def _check_cli(arguments):
    command, words = group, list(arguments)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        context, name = click.Context(command), words.pop(0)
        assert name in command.list_commands(context), f"relay-actors has no command {name}"
        command = command.get_command(context, name)
    known = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    unknown = set(_flags([word.strip("[]") for word in words])) - known
    assert not unknown, f"relay-actors {command.name} has no {unknown}"


def _check_services(arguments):
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    words = [word for word in arguments if not word.startswith("-")]
    named = [word.partition("=")[0] for word in words if re.fullmatch(r"[a-z-]+=\d+", word)]
    if words[0] in ("run", "exec", "logs", "restart", "stop"):
        named += words[1:2]
    assert set(named) <= set(services), f"docker-compose.yml has no {set(named) - set(services)}"


def _check_extras(words):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for asked in re.findall(r"\[([a-z][\w,-]+)\]", " ".join(words)):
        assert set(asked.split(",")) <= set(extras), f"the extras are {sorted(extras)}, not {asked}"
