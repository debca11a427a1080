"""Finds the subcommands, and turns their errors into messages and exit codes."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

from relay_actors import RelayError

from .common.exits import INTERRUPTED, PIPE_CLOSED, WORK_FAILED, CommandError, abandon_stuck_threads
from .display.terminal import printable, show_logs

# Each module has a `command`. It is imported only when asked for, so that neither `--help` nor a worker loads the rest.
_SECTIONS = {
    "Run an app": {
        "worker": ("worker", "Run an app's actions, agents and listeners"),
        "serve": ("serve", "Serve the HTTP API, AG-UI and the console"),
        "mcp": ("mcp", "Serve the actions and agents to an MCP client"),
    },
    "Give it work": {
        "call": ("call", "Call an action, and print its output"),
        "spawn": ("spawn", "Start an agent, and print its name"),
        "send": ("send", "Send a message to an agent or a channel"),
        "wait": ("wait", "Wait for an agent or a call"),
        "run": ("run", "Start an agent, and talk to it"),
        "attach": ("attach", "Follow an agent, and talk to it"),
        "map": ("map", "Run one agent for each row of a file"),
    },
    "Look": {
        "doctor": ("doctor", "Check Redis and the work in it, and say what to mend"),
        "top": ("top", "Watch workers, queues, listeners and throughput"),
        "ps": ("ps", "List agents"),
        "why": ("why", "Say what an agent waits for, and what to do next"),
        "show": ("show", "Show an agent's timeline, descendants and usage"),
        "tail": ("tail", "Follow the events of all actions and agents"),
        "actions": ("actions", "List the actions and kinds of agent, and their schemas"),
    },
    "Step in": {
        "questions": ("questions", "List the questions that wait for a person"),
        "answer": ("answer", "Answer one"),
        "release": ("release", "End agents"),
        "retry": ("retry", "Start failed agents again, keeping their successful steps"),
        "resume": ("resume", "Let agents go on after a replay mismatch"),
        "cancel": ("cancel", "End calls"),
        "remove-listener": ("remove_listener", "Retire a durable listener whose code is gone"),
        "dead": ("dead", "List, send again or delete work that was given up"),
    },
    "Check a deploy": {
        "save-log": ("save_log", "Save agents' logs to files"),
        "replay": ("replay", "Replay saved logs against new code"),
    },
    "Move a namespace": {
        "export": ("export", "Write it to a file"),
        "import": ("import_", "Fill an empty one from that file"),
    },
}
_MODULES = {name: module for commands in _SECTIONS.values() for name, (module, _) in commands.items()}
# What other tools call them.
_SYNONYMS = {"logs": "show", "log": "show", "status": "show", "ls": "ps", "list": "ps", "kill": "release"}

_EPILOG = """\b
Something is wrong? Begin with `doctor`, then `ps` and `why NAME`.
Exit codes: 0 done, 1 the work failed, 2 could not run, 3 no answer from Redis,
4 --timeout ran out, 130 interrupted, 141 the pipe was closed."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _MODULES:
            command: click.Command = import_module(f".commands.{_MODULES[cmd_name]}", __package__).command
            return command
        if not ctx.resilient_parsing and (close := get_close_matches(cmd_name, _MODULES | _SYNONYMS, 1)):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {_SYNONYMS.get(close[0], close[0])!r}?")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in commands.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_codes(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_codes(ctx):
            return super().invoke(ctx)


@contextmanager
def _exit_codes(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.ClickException as error:
        # click quotes a wrong argument as it was given, and a script may have taken it from anywhere.
        error.message = printable(error.message, multiline=True)  # type: ignore[misc, unused-ignore]
        raise
    except (RelayError, ValueError) as error:
        raise CommandError.of(error) from error
    except KeyboardInterrupt:
        ctx.exit(INTERRUPTED)
    except BrokenPipeError:
        with suppress(OSError, ValueError):  # Or Python would complain as it flushed what is left.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        ctx.exit(PIPE_CLOSED)


@click.group(
    cls=_Commands, epilog=_EPILOG, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120}
)
@click.version_option(package_name="relay-actors")
def group() -> None:
    """Run and watch durable agents on Redis Streams. `relay-actors COMMAND --help` says more."""


def main() -> None:
    """Run `relay-actors` on `sys.argv`, and exit with its code."""
    show_logs()
    try:
        group(prog_name="relay-actors")
    except SystemExit as exit:
        abandon_stuck_threads(exit.code if isinstance(exit.code, int) else 1)
        raise
    except Exception:
        click.echo(printable(traceback.format_exc(), multiline=True), nl=False, err=True)
        sys.exit(WORK_FAILED)
