"""`relay-actors save-log`: save agents' logs to files."""

from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

import click

from relay_actors import Relay
from relay_actors.testing import save_log

from ..common.exits import CommandError
from ..common.operator import Done, for_each, operator_command
from ..common.paging import every
from ..display.output import Output

_LONGEST_STEM = 200


@operator_command("save-log", "save-log lead-17", "save-log --kind scorer --to logs")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--kind", "kinds", metavar="KIND", multiple=True, help="Also every living agent of this kind.")
@click.option("--to", "folder", type=click.Path(file_okay=False, path_type=Path), default=".", help="The folder.")
async def command(relay: Relay, out: Output, names: tuple[str, ...], kinds: tuple[str, ...], folder: Path) -> int:
    """Save agents' logs as NAME.jsonl, for `relay-actors replay`, and print the paths.

    It only reads, and the agents go on. The files hold their payloads.
    """
    if not names and not kinds:
        raise click.UsageError("give an agent's NAME, or --kind.")
    chosen = list(names)
    for kind in kinds:
        # By kind alone, since an agent that changed its state between two listings by state could be in neither.
        living = [status.name async for status in every(relay.agents, kind=kind) if status.state != "exited"]
        if not living:
            out.remark(f"No agent of the kind {kind!r} is alive.")
        chosen += living

    async def save(name: str) -> Done:
        path = folder / _file_name(name)
        try:
            await save_log(relay, name, path)
        except OSError as error:
            raise CommandError(f"cannot write {path}: {error.strerror}") from None
        return {"path": str(path)}, str(path)

    return await for_each(out, "agent", dict.fromkeys(chosen), save)


def _file_name(name: str) -> str:
    stem = quote(name, safe="")
    if len(stem) > _LONGEST_STEM:
        stem = f"{stem[:_LONGEST_STEM]}-{sha256(name.encode()).hexdigest()[:16]}"
    return stem + ".jsonl"
