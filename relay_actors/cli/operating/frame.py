"""What every operator's command has: a connection that creates nothing, `--json`, and examples in its help."""

from collections.abc import Callable, Coroutine
from typing import Any

import click

from relay_actors import Relay

from ..display.output import Output
from ..loop import run
from ..options import connection_options, refuse_memory

Body = Callable[..., Coroutine[Any, Any, int | None]]


def operator_command(name: str, *examples: str) -> Callable[[Body], click.Command]:
    """Makes a command of `async def body(relay, out, **options)`, which may return an exit code.

    An option called `caller` is the connection's name, and is not passed on.
    """

    def decorate(body: Body) -> click.Command:
        @click.option("--json", is_flag=True, help="Write one JSON object a line.")
        @connection_options
        def callback(json: bool, url: str | None, namespace: str, caller: str = "cli", **options: Any) -> None:
            async def main() -> int | None:
                async with Relay(url, namespace=namespace, name=caller, create=False) as relay:
                    return await body(relay, Output(json), **options)

            refuse_memory(url)
            click.get_current_context().exit(run(main()) or 0)

        own = click.command(name)(body)
        epilog = "\b\nExamples:\n" + "\n".join(f"  relay-actors {example}" for example in examples)
        return click.command(name, params=own.params, help=own.help, epilog=epilog)(callback)

    return decorate
