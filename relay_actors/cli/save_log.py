"""`relay-actors save-log`"""

from collections.abc import AsyncIterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

import click

from relay_actors import NotFound, Relay
from relay_actors.testing import save_log

from .exits import Failure
from .loop import run
from .options import connection_options, refuse_memory
from .terminal import printable

_LONGEST_STEM = 200


@click.command("save-log")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--kind", "kinds", metavar="KIND", multiple=True, help="Also every living agent of this kind.")
@click.option("--to", "folder", type=click.Path(file_okay=False, path_type=Path), default=".", help="The folder.")
@connection_options
def command(names: tuple[str, ...], kinds: tuple[str, ...], folder: Path, url: str | None, namespace: str) -> None:
    """Save agents' logs as NAME.jsonl, for `relay-actors replay`, and print the paths.

    It only reads, and the agents go on. The files hold their payloads.
    """
    if not names and not kinds:
        raise click.UsageError("give an agent's NAME, or --kind")
    refuse_memory(url)

    async def save(relay: Relay, name: str) -> None:
        path = folder / _file_name(name)
        try:
            await save_log(relay, name, path)
        except OSError as error:
            raise Failure(f"cannot write {path}: {error.strerror}") from None
        click.echo(printable(str(path)))

    async def save_all() -> None:
        async with Relay(url, namespace=namespace, create=False) as relay:
            for name in names:
                await save(relay, name)
            for kind in kinds:
                found = False
                async for name in _living(relay, kind):
                    with suppress(NotFound):  # It ended and expired after it was listed.
                        await save(relay, name)
                        found = True
                if not found:
                    click.echo(f"No agent of the kind {kind!r} is alive.", err=True)

    run(save_all())


async def _living(relay: Relay, kind: str) -> AsyncIterator[str]:
    """By kind alone, since an agent that changed its state between two listings by state could be in neither."""
    after = None
    while True:
        page = await relay.agents(kind=kind, after=after)
        for agent in page:
            if agent.state != "exited":
                yield agent.name
        if (after := page.next) is None:
            return


def _file_name(name: str) -> str:
    stem = quote(name, safe="")
    if len(stem) > _LONGEST_STEM:
        stem = f"{stem[:_LONGEST_STEM]}-{sha256(name.encode()).hexdigest()[:16]}"
    return stem + ".jsonl"
