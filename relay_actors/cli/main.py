"""The entry point. It finds the subcommands, and turns their errors into messages and exit codes."""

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

# The summaries are here and not in commands/, so that `--help` imports no command, and a command no other.
_SECTIONS = {
    "Run an app": {
        "worker": "Run an app's actions, agents and listeners",
        "serve": "Serve the HTTP API, AG-UI and the console",
        "mcp": "Serve the actions and agents to an MCP client",
    },
    "Give it work": {
        "call": "Call an action, and print its output",
        "spawn": "Start an agent, and print its name",
        "send": "Send a message to an agent or a channel",
        "react": "React to a channel's message",
        "wait": "Wait for an agent or a call",
        "run": "Start an agent, and talk to it",
        "attach": "Follow an agent, and talk to it",
        "map": "Run one agent for each row of a file",
        "schedules": "List, set, pause or remove schedules",
    },
    "Look": {
        "doctor": "Check Redis and the work in it, and say what to mend",
        "top": "Watch workers, queues, listeners and throughput",
        "ps": "List agents",
        "why": "Say what an agent waits for, and what to do next",
        "show": "Show an agent's timeline, descendants and usage",
        "diff": "Say where two runs first differ, and compare their outcomes",
        "search": "Find messages in a channel's history",
        "usage": "Add up what agents have spent, by tenant, kind, model, day or label",
        "tail": "Follow the events of all actions and agents",
        "actions": "List the actions and kinds of agent, and their schemas",
    },
    "Step in": {
        "inbox": "List the messages that an agent has not taken yet",
        "questions": "List the questions that wait for a person",
        "answer": "Answer one",
        "stop": "End the turn that a chat is in",
        "pause": "Have agents start nothing new",
        "release": "End agents at once",
        "retry": "Start failed agents again, keeping their successful steps",
        "resume": "Let paused or blocked agents go on",
        "fork": "Start a new agent from a place in another's log",
        "cancel": "End calls, or agents after their clean-up",
        "delete": "Erase agents that have exited",
        "limits": "List limits, or change their numbers",
        "remove-listener": "Retire a durable listener whose code is gone",
        "dead": "List, send again or delete work that was given up",
    },
    "Check a deploy": {
        "check": "Replay every living agent against new code",
        "save-log": "Save agents' logs to files",
        "replay": "Replay saved logs against new code",
    },
    "Move a namespace": {
        "export": "Write it to a file",
        "import": "Fill an empty one from that file",
    },
}
_NAMES = [name for commands in _SECTIONS.values() for name in commands]
# What other tools call them.
_SYNONYMS = {"logs": "show", "log": "show", "status": "show", "ls": "ps", "list": "ps", "kill": "release"}

_EPILOG = """\b
Something is wrong? Begin with `doctor`, then `ps` and `why NAME`.
Exit codes: 0 done, 1 the work failed, 2 could not run, 3 no answer from Redis,
4 --timeout ran out, 130 interrupted, 141 the pipe was closed."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _NAMES:
            module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
            command: click.Command = import_module(f".commands.{module}", __package__).command
            return command
        if not ctx.resilient_parsing and (close := get_close_matches(cmd_name, [*_NAMES, *_SYNONYMS], 1)):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {_SYNONYMS.get(close[0], close[0])!r}?")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _NAMES))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])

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
        raise CommandError.of(error, ctx.invoked_subcommand) from error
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
