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
@click.option("--take-over", is_flag=True, help="Take the archive even from a namespace that may still be in use.")
@click.option(
    "--without-archive",
    is_flag=True,
    help="Go on if the archive is down, and take it over when it answers. If it is lost, begin an empty one.",
)
@connection_options
def command(
    file: IO[bytes], shards: int | None, take_over: bool, without_archive: bool, url: str | None, namespace: str
) -> None:
    """Fill an empty namespace from FILE, which `export` wrote. Give - for stdin.

    The archive's part goes to RELAY_ARCHIVE. If that is the exported namespace's own, the copy takes it over, and the
    original can no longer be used. Timers and expiries are points in time, so what came due since the export happens at
    once. A file that is cut off, has lost lines or is of a newer format is refused.

    An import that fails removes what it wrote. One that is killed leaves a namespace that no `Relay` opens; delete the
    keys `NAMESPACE:{*` and import again. Neither command rides out a failover or a moving slot: it fails, and can be
    run again.

    In another number of shards, ids, idempotency keys and agents' logs and cursors are kept, and each durable listener
    gets exactly the events that it had not handled. Dead letters get new ids, and the overview's counts start from
    zero. Feed cursors are refused: read from "oldest", and skip by event id. Limits that count for each shard apply to
    the new shards. Keys of a newer release are copied to every shard that they may belong to, with a warning, unless
    two would collide.
    """
    refuse_memory(url)
    count, shards = run(
        import_namespace(url, namespace, file, shards, take_over=take_over, with_archive=not without_archive)
    )
    plural = "" if shards == 1 else "s"
    click.echo(f"Imported {count:,} keys into the namespace {namespace!r}, in {shards} shard{plural}.", err=True)
