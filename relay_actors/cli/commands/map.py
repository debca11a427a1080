"""`relay-actors map`: run one agent for each row of a file."""

import asyncio
import logging
import secrets
from contextlib import AsyncExitStack, aclosing
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import click

from relay_actors import Agent, Relay

from ..batch.outcomes import Batch
from ..batch.report import BatchReport
from ..batch.rows.reader import read_rows
from ..batch.rows.row import ReadOptions
from ..common.apps import find_kind, load_app
from ..common.exits import WORK_FAILED
from ..common.loop import run
from ..common.options import connection_options, mark_options, refuse_memory
from ..diagnosis.agents import explain
from ..diagnosis.stalls import watch_for_stalls
from ..display.terminal import printable, reserved_stdout
from ..workers.config import WorkerConfig
from ..workers.supervisor import Supervisor

log = logging.getLogger("relay_actors")


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if len(text) != 1 or text in '"\r\n':
        raise click.BadParameter(f"give one character, such as ';', or the word tab; got {text!r}.")
    return text


@click.command("map")
@click.argument("kind")
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True))
@click.option("--app", metavar="MODULE:APP", help="Start workers of this app. Without it, use running ones.")
@click.option("--workers", type=click.IntRange(1), metavar="N", help="How many processes --app starts.  [default: 1]")
@click.option("--name", metavar="BATCH", help="The same name again resumes, and repeats no finished row.")
@click.option(
    "--concurrency", type=click.IntRange(1), default=64, show_default=True, metavar="N", help="Rows in flight at once."
)
@click.option("--retry-failed", is_flag=True, help="With --name: run the failed rows again, keeping their good steps.")
@mark_options
@click.option("--encoding", metavar="CODEC", help="The file's encoding, such as cp1250.")
@click.option("--delimiter", type=_delimiter, metavar="CHARACTER", help="What parts a table's cells, or `tab`.")
@click.option("--header-line", type=click.IntRange(0), metavar="N", help="Where a table's header is, or 0 for none.")
@click.option("--ignore", multiple=True, metavar="NAME", help="A column or a key to drop. May be repeated.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where the file does not settle it.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="Likewise, how to read 01/02/2024.")
@connection_options
def command(
    kind: str,
    file: Path,
    app: str | None,
    workers: int | None,
    name: str | None,
    concurrency: int,
    retry_failed: bool,
    url: str | None,
    namespace: str,
    **reading: Any,
) -> None:
    """Run one agent for each row of a CSV, JSON Lines or JSON array file.

    Prints one JSON line for each row, in the file's order, and exits with 1 if a row failed. FILE may be - for stdin.

    A failed row's `cause` is `invalid` if it could not be read, `changed` if the batch already ran other content under
    its number, or else how its agent exited. Row N is the agent BATCH-N, so a batch can be resumed for as long as its
    agents are kept. --retry-failed starts afresh a failed row that you have edited.

    Ending the command stops no agent. With --app its workers drain, and unfinished agents wait for the next run. After
    the last row, those workers stay up to 25 s for the app's listeners to catch up.

    Because the output is in order, one slow row holds back the lines after it, and at 16 times `--concurrency` rows it
    holds back the work too. `map` says so when that row, or an agent that it waits for, is blocked, waits for a
    person, or has no worker.
    """
    refuse_memory(url)
    if workers and not app:
        raise click.UsageError("--workers needs --app, to know what they are to run.")
    if retry_failed and not name:
        raise click.UsageError("--retry-failed needs the --name of the earlier run.")
    file = Path("/dev/stdin") if str(file) == "-" else file
    marks = {mark: reading.pop(mark) for mark in ("tenant", "labels", "priority")}
    batch = Batch(f"{kind}-{secrets.token_hex(4)}" if name is None else name, concurrency, retry_failed, marks)
    supervisor = Supervisor(WorkerConfig(app=app, url=url, namespace=namespace), workers or 1) if app else None

    async def run_batch(agent: Agent[Any, Any] | None, results: TextIO) -> BatchReport:
        async with Relay(url, namespace=namespace) as relay, AsyncExitStack() as running:
            agent = agent or Agent(kind, input=find_kind(kind, (await relay.catalog()).agents).input)
            rows = read_rows(file, agent.input.json_schema, ReadOptions(**reading))
            # A file that cannot be read fails at its first row, before any worker has started.
            rows = chain(list(islice(rows, 1)), rows)
            if supervisor:
                await running.enter_async_context(supervisor)
            if name is None:
                click.echo(printable(f"To resume this batch, pass --name {batch.name}"), err=True)
            with BatchReport(file, results) as report:
                watching = watch_for_stalls(lambda: explain(relay, batch.agent_of(report.rows + 1)), log.warning)
                running.callback(asyncio.create_task(watching).cancel)
                async with aclosing(batch.run(relay, agent, rows)) as outcomes:
                    async for outcome in outcomes:
                        report.add(outcome)
            if supervisor:
                await supervisor.catch_up()
        return report

    with reserved_stdout() as results:  # before the app is imported, since that may print
        report = run(run_batch(find_kind(kind, load_app(app).agents, app) if app else None, results))
    report.summarize()
    if report.failed:
        click.get_current_context().exit(WORK_FAILED)
