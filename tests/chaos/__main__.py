"""The options and the report of scripts/chaos."""

import gc
import logging
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click
import uvloop

from tests.chaos.checker import KINDS, check
from tests.chaos.faults import ON_NETWORKS, ON_REDIS, ON_WORKERS, WITH_ARCHIVE
from tests.chaos.run import Plan, run
from tests.chaos.servers import SETUPS
from tests.chaos.workload import JOBS

SHOWN = 5
FAULTS = (*ON_WORKERS, *ON_NETWORKS, *ON_REDIS, *WITH_ARCHIVE)
COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.option("--seed", default=Plan.seed, help="Fixes the jobs, and the order of the faults.")
@click.option("--operations", default=Plan.operations, type=COUNT, help="At least this many.")
@click.option("--faults", default=Plan.faults, type=click.IntRange(min=0))
@click.option("--rate", default=Plan.rate, type=COUNT, help="Operations started in a second, at most.")
@click.option("--workers", default=Plan.workers, type=COUNT)
@click.option("--lease", default=Plan.lease, type=click.FloatRange(min=0.1), help="Faults last up to about two.")
@click.option("--shards", type=COUNT)
@click.option("--setup", default=Plan.setup, type=click.Choice(list(SETUPS)), help="The Redis to run on.")
@click.option("--bandwidth", type=COUNT, help="Bytes a second on every connection, for the whole run.")
@click.option("--wait-for-replicas", is_flag=True, help="Run with Settings(wait_for_replicas=1).")
@click.option("--archive", is_flag=True, help="With PostgreSQL, to which every log moves at once, and its faults.")
@click.option("--fencing/--no-fencing", default=True, help="Without it the workers check no ownership, and must fail.")
@click.option("--only", multiple=True, type=click.Choice(FAULTS), help="Of the faults.")
@click.option("--without", multiple=True, type=click.Choice([*FAULTS, *JOBS]), help="A kind of fault or of job.")
@click.option("--seconds", default=Plan.seconds, type=COUNT, help="Start nothing after this long.")
@click.option("--settle", default=Plan.settle, type=COUNT, help="Waits are hung once none has ended for this long.")
def main(wait_for_replicas, **options):
    """Run a mixed workload under faults, on private servers, and check that every promise held."""
    plan = Plan(wait_for_replicas=int(wait_for_replicas), **options)
    if impossible := set(plan.only) & set(ON_REDIS) - set(SETUPS[plan.setup].faults):
        raise click.UsageError(f"--setup {plan.setup} cannot have {', '.join(sorted(impossible))}")
    if set(plan.only) & set(WITH_ARCHIVE) and not plan.archive:
        raise click.UsageError("those faults need --archive")
    if wait_for_replicas and plan.setup == "server":
        raise click.UsageError("--wait-for-replicas needs --setup sentinel or --setup cluster")
    if (plan.faults and not plan.kinds) or not plan.jobs:
        raise click.UsageError("--without leaves nothing to run")
    gc.set_threshold(50_000, 20, 100)  # The history only grows, and each full collection would go through all of it.
    directory = Path(tempfile.mkdtemp(prefix="relay-chaos-"))
    logging.basicConfig(filename=directory / "client.log", format="%(asctime)s %(levelname)s %(message)s")
    click.echo(f"Logs and data are in {directory}, which is kept if anything is found.", err=True)
    outcome = uvloop.run(run(plan, directory))
    violations = check(outcome.history)
    click.echo("\n".join(report(plan, outcome, violations)))
    if not violations:
        shutil.rmtree(directory)
    cut_short = outcome.faults.total() < plan.faults or (
        not violations and outcome.history.operations < plan.operations
    )
    if cut_short:
        click.echo(f"The run was cut short: it stalled, or needs more than --seconds {plan.seconds}.")
    sys.exit(1 if cut_short or violations else 0)


def report(plan, outcome, violations):
    history, found = outcome.history, Counter(violation.kind for violation in violations)
    waits = [job.seconds for job in history.jobs if job.seconds is not None]
    runs = [(token,) for token, _ in history.effects["work"]] + [tuple(each[:2]) for each in history.effects["step"]]
    yield f"Seed {plan.seed}: {history.operations:,} operations, {len(history.jobs):,} jobs, {outcome.seconds:.0f} s"
    yield f"Faults: {outcome.faults.total()} ({', '.join(f'{n} {kind}' for kind, n in sorted(outcome.faults.items()))})"
    yield f"Handlers and steps that ran again, as they may: {len(runs) - len(set(runs)):,}"
    yield f"Longest job: {max(waits, default=0):.1f} s"
    failed, hung = sum(bool(job.errors) for job in history.jobs), len(history.jobs) - len(waits)
    yield f"Jobs that ended in an error: {failed}; that never ended: {hung}"
    dropped = history.dropped
    yield (
        f"Dropped by unclean failovers: {dropped.writes:,} writes, with the acceptance of "
        f"{len(dropped.accepted):,} calls and agents and of {len(dropped.notes):,} messages"
    )
    if plan.archive:
        archived, followed = outcome.archived, sum(job.followed is not None for job in history.jobs)
        yield (
            f"Archive: {archived.used:,} segments in logs, {len(archived.segments) - archived.used:,} that Redis never "
            f"took up, {len(archived.payloads):,} payloads; {followed:,} logs were followed live"
        )
    yield f"Violations: {len(violations)} ({', '.join(f'{found[kind]} {kind}' for kind in KINDS)})"
    for kind in KINDS:
        yield from [f"  {kind}: {each.detail[:300]}" for each in violations if each.kind == kind][:SHOWN]
    if outcome.diagnosis:
        yield from ["", "What was left:", *outcome.diagnosis]


if __name__ == "__main__":
    main(prog_name="scripts/chaos")
