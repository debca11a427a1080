"""`relay-actors import`: fill an empty namespace from an export."""

from typing import IO

import click

from relay_actors.store.transfer import import_namespace

from ..common.loop import run
from ..common.options import connection_options, refuse_memory


@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option(
    "--shards",
    type=int,
    metavar="N",
    help="The new namespace's number of shards. By default the file's, or on a Cluster at least 4 for each primary.",
)
@connection_options
def command(file: IO[bytes], shards: int | None, url: str | None, namespace: str) -> None:
    """Fill an empty namespace from FILE, which `export` wrote. Give - for stdin."""
    refuse_memory(url)
    count, shards = run(import_namespace(url, namespace, file, shards))
    plural = "" if shards == 1 else "s"
    click.echo(f"Imported {count:,} keys into the namespace {namespace!r}, in {shards} shard{plural}.", err=True)
