"""The frame of the commands that act on a running namespace: a connection, `--json`, examples, and several names."""

from collections.abc import Awaitable, Callable, Coroutine, Iterable
from dataclasses import replace
from typing import Any

import click

from relay_actors import Relay, RelayError, Settings, Unavailable

from ..display.output import Output
from .exits import CANNOT_RUN, code_of
from .loop import run
from .options import connection_options, refuse_memory

Body = Callable[..., Coroutine[Any, Any, int | None]]


def operator_command(name: str, *examples: str, any_server: bool = False) -> Callable[[Body], click.Command]:
    """Makes a command of `async def body(relay, out, **options)`, which may return an exit code.

    The connection creates nothing, so that a mistyped URL or namespace is an error and not an empty listing.
    An option called `caller` is the connection's name, and is not passed on.
    With `any_server`, one that may lose work opens too.
    """

    def decorate(body: Body) -> click.Command:
        @click.option("--json", is_flag=True, help="Write one JSON object a line.")
        @connection_options
        def callback(json: bool, url: str | None, namespace: str, caller: str = "cli", **options: Any) -> None:
            async def main() -> int | None:
                settings = replace(Settings.from_env(), allow_data_loss=True) if any_server else None
                async with Relay(url, namespace=namespace, name=caller, settings=settings, create=False) as relay:
                    return await body(relay, Output(json), **options)

            refuse_memory(url)
            click.get_current_context().exit(run(main()) or 0)

        own = click.command(name)(body)
        epilog = "\b\nExamples:\n" + "\n".join(f"  relay-actors {example}" for example in examples)
        return click.command(name, params=own.params, help=own.help, epilog=epilog)(callback)

    return decorate


class ListsByDefault(click.Group):
    """A group that runs its `list` when it is given no subcommand."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


Done = tuple[dict[str, object], str]
"""What to add to the record, and what to tell a person."""


async def for_each(out: Output, field: str, names: Iterable[str], act: Callable[[str], Awaitable[Done]]) -> int:
    """Acts on each name, and gives the exit code. One that is refused does not stop the others."""
    exit_code = 0
    for name in names:
        try:
            details, text = await act(name)
        except Unavailable:
            raise
        except (RelayError, ValueError) as error:
            out.show({field: name, "ok": False, "code": code_of(error), "error": str(error)})
            out.remark("Error: ", error)
            exit_code = CANNOT_RUN
        else:
            out.show({field: name, "ok": True} | details, text)
    return exit_code
