"""Finds the subcommands, and turns their errors into messages and exit codes."""

from importlib import import_module
from typing import Any

import click

from relay_actors import RelayError

from .exits import INTERRUPTED, Failure, abandon_stuck_threads
from .terminal import show_logs

# Each module has a `command`. It is imported only when asked for, so that a worker does not load the others' needs.
_MODULES = {
    "worker": "worker",
    "map": "map",
    "run": "run",
    "attach": "attach",
    "mcp": "mcp",
    "serve": "serve",
    "export": "export",
    "import": "import_",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = import_module(f".{_MODULES[cmd_name]}", __package__).command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (RelayError, ValueError) as error:
            raise Failure.of(error) from error
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="relay-actors")
def group() -> None:
    """Run and watch durable agents on Redis Streams."""


def main() -> None:
    show_logs()
    try:
        group(prog_name="relay-actors")
    except SystemExit as exit:
        abandon_stuck_threads(exit.code if isinstance(exit.code, int) else 1)
        raise
