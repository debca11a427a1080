"""`relay-actors replay`: replay saved logs against new code."""

import logging
from pathlib import Path

import click

from relay_actors.testing import replay_log

from ..common.apps import load_app
from ..common.exits import WORK_FAILED, CommandError
from ..common.loop import run
from ..display.terminal import json_line, printable


@click.command("replay")
@click.argument("reference", metavar="MODULE:APP")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--lifespan", is_flag=True, help="Open the app's lifespan, for code that reads ctx.deps.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each log.")
def command(reference: str, paths: tuple[Path, ...], lifespan: bool, as_json: bool) -> None:
    """Replay logs from `relay-actors save-log` against an app, to tell whether it is safe to deploy.

    A PATH is a file, or a folder of *.jsonl. No step runs, and no Redis is needed. Exits with 1 unless all are safe.
    """
    files = [file for path in paths for file in (sorted(path.glob("*.jsonl")) if path.is_dir() else [path])]
    if not files:
        raise CommandError(f"no *.jsonl is in {', '.join(map(str, paths))}. Run `relay-actors save-log`.")
    app = load_app(reference)
    logging.getLogger("relay_actors").setLevel(logging.ERROR)  # The report has the failures that it would warn of.

    async def all_are_safe() -> bool:
        safe = True
        for file in files:
            try:
                report = await replay_log(app, file, lifespan=lifespan)
            except OSError as error:
                raise CommandError(str(error)) from None
            click.echo(json_line(report) if as_json else printable(str(report)))
            safe &= bool(report)
        return safe

    if not run(all_are_safe()):
        raise SystemExit(WORK_FAILED)
