"""A mistake gets one line that says what to do, and an exit code."""

import logging
import os
import re
import socket
import sys

import pytest
from click.testing import CliRunner

from relay_actors.cli.display.terminal import printable
from relay_actors.cli.main import group
from tests.support.servers import free_port

CREW = """
from relay_actors import App

app = App()

for kind in ("double", "echo"):
    @app.agent(kind)
    async def agent(ctx) -> None: ...
"""


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    (tmp_path / "cli_fine.py").write_text("from relay_actors import App\ncrew = App()\nnumber = 1\n")
    (tmp_path / "cli_broken.py").write_text("import cli_absent_dependency\n")
    return lambda *arguments: CliRunner().invoke(group, arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cli_absent:app"], "there is no module cli_absent in "),
        (["cli_fine"], "cli_fine has no 'app'. Try cli_fine:crew."),
        (["cli_fine:number"], "cli_fine:number is of the type int, not an App."),
        (["crew/main.py"], "write crew.main:app"),
        (["cli_broken:app"], "importing cli_broken failed: ModuleNotFoundError"),
        (["cli_fine:crew", "--otel"], "Set OTEL_EXPORTER_OTLP_ENDPOINT"),
        (["cli_fine:crew", "--monitor", ":9464"], "is not [HOST:]PORT"),
        (["cli_fine:crew", "--url", "memory://"], "no other process can reach memory://"),
        (["cli_fine:crew", "--url", "rediz://:hunter2@cache"], "expected a whole redis"),
    ],
)
def test_a_worker_that_cannot_run_says_why(invoke, arguments, message):
    result = invoke("worker", *arguments, "--log-level", "warning")

    assert result.exit_code == 2
    assert message in result.output.splitlines()[-1]
    assert ("Traceback" in result.output) == (arguments[0] == "cli_broken:app")


def test_a_lifespan_that_fails_ends_the_worker_with_its_traceback(invoke, server, namespace, tmp_path):
    (tmp_path / "cli_ill.py").write_text("from relay_actors import App\napp = App(lifespan=lambda: 1 / 0)\n")

    result = invoke("worker", "cli_ill", "--url", server.url, "--namespace", namespace)

    assert (result.exit_code, result.stderr.count("Traceback")) == (2, 1)
    assert "could not start: ZeroDivisionError" in result.stderr.splitlines()[-1]


def test_a_port_that_is_taken_is_refused_at_the_start(invoke, server, namespace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = invoke("worker", "cli_fine:crew", "--monitor", port, "--url", server.url, "--namespace", namespace)

    assert result.exit_code == 2
    assert "Try another --monitor" in result.stderr


@pytest.mark.parametrize("options", [["--workers", "2"], ["--retry-failed"]])
def test_an_option_that_would_do_nothing_is_refused(invoke, options):
    result = invoke("map", "double", "jobs.csv", *options)

    assert result.exit_code == 2
    assert f"{options[0]} needs " in result.output


def test_help_lists_every_command_and_each_has_its_own(invoke):
    listed = re.findall(r"^  ([a-z][a-z-]*)  +[A-Z]", invoke("--help").output, re.MULTILINE)

    assert set(listed) >= {"attach", "doctor", "export", "import", "map", "mcp", "run", "why", "worker"}
    assert all(f" {name} [OPTIONS]" in invoke(name, "--help").output for name in listed)


def test_a_mistyped_command_gets_the_nearest(invoke):
    assert "Did you mean 'doctor'?" in invoke("docter").output
    assert "Did you mean 'show'?" in invoke("logs").output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--app", "cli_crew"], "no kind of agent 'dubble'. cli_crew defines: double, echo."),
        ([], "No worker has announced any. Start one"),
    ],
)
def test_a_batch_that_cannot_run_says_why(invoke, arguments, message, server, namespace, tmp_path):
    (tmp_path / "cli_crew.py").write_text(CREW)

    result = invoke("map", "dubble", "jobs.csv", *arguments, "--url", server.url, "--namespace", namespace)

    assert result.exit_code == 2
    assert message in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("command", [["map", "double", "jobs.csv"], ["doctor"]])
def test_a_redis_that_is_away_has_its_own_exit_code(invoke, command, monkeypatch):
    monkeypatch.setenv("RELAY_CONNECT_TIMEOUT", "0.1")
    url = f"redis://127.0.0.1:{free_port()}"

    result = invoke(*command, "--url", url)

    assert result.exit_code == 3
    assert url in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_control_characters_are_shown_as_escapes():
    assert printable("é\x1b[2J\r\n\x9b\u202e\ud800") == r"é\x1b[2J\r\n\x9b\u202e\ud800"
    assert printable("a\r\n\tb", multiline=True) == "a\\r\n\tb"
