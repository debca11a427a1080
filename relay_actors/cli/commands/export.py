"""`relay-actors export`: write a namespace to a file."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from relay_actors.store.transfer import export_namespace

from ..common.exits import CommandError
from ..common.loop import run
from ..common.options import connection_options, refuse_memory


@click.command("export")
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True, readable=False))
@click.option(
    "--without-archive", is_flag=True, help="Only Redis's part: if the copy keeps the archive, or that is down."
)
@connection_options
def command(file: str, without_archive: bool, url: str | None, namespace: str) -> None:
    """Write a namespace, with what its archive has, to FILE or to stdout, as JSON Lines.

    Stop its workers and clients first. The namespace itself is left as it is.

    It is refused while a worker runs, or if work came in meanwhile. After a worker was killed, first run a worker for
    one lease, so that it puts back the dead one's work. If effects between agents are on their way, start a worker and
    stop it.

    The file is readable by its owner only.
    """
    refuse_memory(url)
    try:
        with _output(file) as output:
            count = run(export_namespace(url, namespace, output, with_archive=not without_archive))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"cannot write {'the export' if file == '-' else file}: {error.strerror}") from None
    click.echo(f"Exported {count:,} keys of the namespace {namespace!r}.", err=True)


@contextmanager
def _output(name: str) -> Iterator[IO[bytes]]:
    """A failed export leaves an earlier file of that name as it was."""
    path = Path(name)
    if name == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():
        with path.open("wb") as pipe:
            yield pipe
    else:
        path = path.resolve()
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as directory:
            draft = Path(directory, path.name)
            draft.touch(0o600)  # It holds every payload.
            with draft.open("wb") as output:
                yield output
            draft.replace(path)
