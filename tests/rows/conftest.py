"""These tests run `relay-actors map` in this process, for an agent that gives back the JSON that it was sent."""

import json
import uuid
from contextlib import AsyncExitStack
from typing import NamedTuple

import pytest
from anyio.from_thread import start_blocking_portal

from relay_actors import App, Relay, Schema, Worker
from tests.cli.in_process import invoke


class Row(NamedTuple):
    value: object
    error: str | None


@pytest.fixture(scope="module")
def echo_for(server):
    """Gives the arguments that reach an agent with this input schema. Its worker is started once."""
    namespace, kinds, opened = f"rows-{uuid.uuid4().hex}", {}, AsyncExitStack()

    async def start(kind, schema):
        app = App()

        @app.agent(kind, input=schema)
        async def echo(ctx, row):
            return [row]

        await opened.enter_async_context(Worker(app, relay, drain=0))

    def echo_for(schema):
        if (key := json.dumps(schema)) not in kinds:
            kinds[key] = f"echo{len(kinds)}"
            portal.call(start, kinds[key], schema)
        return [kinds[key], "--url", server.url, "--namespace", namespace]

    with start_blocking_portal() as portal:
        relay = portal.call(opened.enter_async_context, Relay(server.url, namespace=namespace))
        yield echo_for
        portal.call(opened.aclose)


@pytest.fixture
def run_map(echo_for, tmp_path, capfd):
    """Saves text or bytes as a file, and maps it by a type or a schema. Gives the exit code, stdout and stderr."""

    def run_map(content, kind=None, name="data.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        schema = {} if kind is None else kind if isinstance(kind, dict) else Schema.of(kind).json_schema
        flags = [f"--{option.replace('_', '-')}={value}" for option, value in options.items()]
        return invoke(["map", *echo_for(schema), path, *flags], capfd)

    return run_map


@pytest.fixture
def rows(run_map):
    """Each row's value or error."""

    def rows(*arguments, **options):
        exit_code, stdout, stderr = run_map(*arguments, **options)
        lines = [json.loads(line) for line in stdout.split("\n")[:-1]]
        assert exit_code == (0 if all(line["ok"] for line in lines) else 1), stderr
        return [Row(line.get("result", [None])[0], line.get("error")) for line in lines]

    return rows


@pytest.fixture
def values(rows):
    """Like `rows`, for a file with no bad row."""

    def values(*arguments, **options):
        found = rows(*arguments, **options)
        assert [row.error for row in found if row.error] == []
        return [row.value for row in found]

    return values


@pytest.fixture
def refusal(run_map):
    """What the command says of a file of which it runs nothing."""

    def refusal(*arguments, **options):
        exit_code, stdout, stderr = run_map(*arguments, **options)
        assert (exit_code, stdout) == (2, "")
        return stderr.splitlines()[-1]

    return refusal
