"""The options and the report of scripts/chaos."""

import logging
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click
import uvloop

from tests.chaos.checker import KINDS, check
from tests.chaos.faults import ON_NETWORKS, ON_REDIS, ON_WORKERS
from tests.chaos.run import Plan, run

SHOWN = 5
COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.option("--seed", default=Plan.seed, help="Fixes the jobs, and the order of the faults.")
@click.option("--operations", default=Plan.operations, type=COUNT, help="At least this many.")
@click.option("--faults", default=Plan.faults, type=click.IntRange(min=0))
@click.option("--rate", default=Plan.rate, type=COUNT, help="Operations started in a second, at most.")
@click.option("--workers", default=Plan.workers, type=COUNT)
@click.option("--lease", default=Plan.lease, type=click.FloatRange(min=0.1), help="Pauses and outages last up to two.")
@click.option("--shards", type=COUNT)
@click.option(
    "--cluster", is_flag=True, help="Three primaries with a replica each; slots move and primaries fail over."
)
@click.option("--unclean", is_flag=True, help="A Cluster whose primaries die while their replicas are behind.")
@click.option("--wait-for-replicas", is_flag=True, help="On a Cluster, run with Settings(wait_for_replicas=1).")
@click.option("--fencing/--no-fencing", default=True, help="Without it the workers check no ownership, and must fail.")
@click.option("--only", multiple=True, type=click.Choice([*ON_WORKERS, *ON_NETWORKS, *ON_REDIS]), help="Of the faults.")
@click.option("--seconds", default=Plan.seconds, type=COUNT, help="Start nothing after this long.")
@click.option("--settle", default=Plan.settle, type=COUNT, help="Waits are hung once none has ended for this long.")
def main(wait_for_replicas, **options):
    """Run a mixed workload under faults, on private servers, and check that every promise held."""
    plan = Plan(wait_for_replicas=int(wait_for_replicas), **options)
    if not (plan.cluster or plan.unclean) and (wait_for_replicas or set(plan.only) & set(ON_REDIS[1:])):
        raise click.UsageError("replicas, slots and failovers need --cluster")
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
        click.echo(f"The run was cut short after {plan.seconds} s. Raise --seconds.")
    may_lose = plan.unclean and not plan.wait_for_replicas
    sys.exit(1 if cut_short or (violations and not may_lose) else 0)


def report(plan, outcome, violations):
    history, found = outcome.history, Counter(violation.kind for violation in violations)
    waits = [job.seconds for job in history.jobs if job.seconds is not None]
    runs = [(token,) for token, _ in history.effects["work"]] + [tuple(each[:2]) for each in history.effects["step"]]
    yield f"Seed {plan.seed}: {history.operations:,} operations, {len(history.jobs):,} jobs, {outcome.seconds:.0f} s"
    yield f"Faults: {outcome.faults.total()} ({', '.join(f'{n} {kind}' for kind, n in sorted(outcome.faults.items()))})"
    yield f"Handlers and steps that ran again, as they may: {len(runs) - len(set(runs)):,}"
    yield f"Longest job: {max(waits, default=0):.1f} s"
    failed, hung = sum(job.error is not None for job in history.jobs), len(history.jobs) - len(waits)
    yield f"Jobs that ended in an error: {failed}; that never ended: {hung}"
    title = "Harm done by unclean failovers" if plan.unclean else "Violations"
    yield f"{title}: {len(violations)} ({', '.join(f'{found[kind]} {kind}' for kind in KINDS)})"
    for kind in KINDS:
        yield from [f"  {kind}: {each.detail[:300]}" for each in violations if each.kind == kind][:SHOWN]


if __name__ == "__main__":
    main(prog_name="scripts/chaos")
