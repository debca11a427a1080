"""`relay-actors check`: replay every living agent against new code."""

import logging
import sys
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, redirect_stdout
from fnmatch import fnmatchcase
from typing import Any

import click
from msgspec import Struct

from relay_actors import App, Overview, Relay
from relay_actors.testing.replays import ReplayReport, Verdict, replay_agents

from ..common.apps import find_kind, load_app
from ..common.exits import WORK_FAILED, CommandError
from ..common.filters import LIVING, filter_options, fits, wanted_states
from ..common.operator import operator_command
from ..common.paging import every
from ..display.lines import SafeLine, Tone, block, line, paint
from ..display.output import Output
from ..display.terminal import shell_word
from ..display.wording import count

_TONES: dict[Verdict, Tone] = {"blocks": "bad", "fails": "bad", "undecided": "warn", "safe": "good"}
_EXAMPLES = 5
# Code that names its steps after its input has a cause for each agent.
_MOST_CAUSES = 50


class _Group(Struct):
    """The agents that have one cause. `reason` is that of the first among the `examples`."""

    kind: str
    verdict: Verdict
    reason: str
    count: int = 0
    examples: list[str] = []


def _load(ctx: click.Context, parameter: click.Parameter, reference: str) -> App:
    with redirect_stdout(sys.stderr):
        return load_app(reference)


@operator_command("check", "check shop:app", "check shop:app 'order-*' --kind order --allow-undecided")
@click.argument("app", metavar="MODULE:APP", callback=_load)
@filter_options
@click.option("--lifespan", is_flag=True, help="Open the app's lifespan, for code that reads ctx.deps.")
@click.option("--allow-undecided", is_flag=True, help="Pass code that adds work ahead of what a log has.")
@click.option("--ignore-kind", "ignored", metavar="KIND", multiple=True, help="Another app's kind, or a pattern.")
async def command(
    relay: Relay,
    out: Output,
    app: App,
    pattern: str,
    kind: str | None,
    states: tuple[str, ...],
    exited_too: bool,
    lifespan: bool,
    allow_undecided: bool,
    ignored: tuple[str, ...],
    **filters: Any,
) -> int:
    """Replay every living agent of an app's kinds against that app, to tell whether it is safe to deploy.

    No step runs, and nothing is written. Exits with 1 unless all are safe. PATTERN is a name with * and ? in it.

    Code outside steps does run. Living agents of a kind that the app lacks fail the check, since they would have no
    worker, unless the kind is another app's. That is known if this app has live workers, and the kind has one that
    shares no kind or action with it. Otherwise give it to --ignore-kind, which may be repeated.

    Agents are grouped by cause, the worst first; past 50 causes, only by kind and verdict. With `--json`, each line is
    a group: `kind`, `verdict`, `count`, up to five `examples`, and the `reason` of the first.
    """
    wanted, dropped = wanted_states(states, exited_too), list[str]()
    if not kind:
        lacking = [each async for each in _other_kinds(relay, app, pattern, ignored, filters)]
        of_others = _of_other_apps(app, await relay.overview()) if lacking else set()
        for each in lacking:
            if each in of_others:
                out.remark(f"Not checked: the kind {each!r} is hosted by another app's workers.")
            else:
                dropped.append(each)
                out.remark(
                    f"The kind {each!r} has living agents, and is not in this app. Keep it until they have exited. "
                    f"If it is another app's, pass --ignore-kind {shell_word(each)}"
                )

    async def names() -> AsyncIterator[str]:
        # Not by state, since an agent that changed its state between two such listings could be in neither.
        for each in [kind] if kind else [*app.agents, *dropped]:
            async for status in every(relay.agents, kind=each, **filters):
                if fits(status, pattern, wanted):
                    yield status.name

    async with AsyncExitStack() as cleanup:
        logger = logging.getLogger("relay_actors")
        cleanup.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)  # The report has the failures that it would warn of.
        cleanup.enter_context(redirect_stdout(sys.stderr))  # The app's code runs, and may print.
        try:
            groups = await _grouped(replay_agents(app, relay, names(), cleanup if lifespan else None))
        except TimeoutError as error:
            raise CommandError(str(error), WORK_FAILED) from None
    if not groups:
        if kind:
            find_kind(kind, app.agents, "The app")
        out.remark("No agents match, so there is nothing to check.")
        return 0
    out.show_all(groups, (each for group in groups for each in _lines(group)))
    totals = Counter[Verdict]()
    for group in groups:
        totals[group.verdict] += group.count
    out.remark(f"Checked {count(totals.total(), 'agent')}: ", ", ".join(f"{n:,} {v}" for v, n in totals.items()), ".")
    return 0 if set(totals) <= ({"safe", "undecided"} if allow_undecided else {"safe"}) else WORK_FAILED


async def _other_kinds(
    relay: Relay, app: App, pattern: str, ignored: tuple[str, ...], filters: dict[str, Any]
) -> AsyncIterator[str]:
    """The kinds that the app lacks, and that have living agents."""

    async def has_living(kind: str) -> bool:
        for state in LIVING:
            async for status in every(relay.agents, kind=kind, status=state, **filters):
                if fnmatchcase(status.name, pattern):
                    return True
        return False

    for kind in sorted((await relay.catalog()).agents.keys() - app.agents.keys()):
        if not any(fnmatchcase(kind, each) for each in ignored) and await has_living(kind):
            yield kind


def _of_other_apps(app: App, overview: Overview) -> set[str]:
    """The kinds that keep a worker when this app's are replaced. If none is seen to be this app's, any may be."""
    alive = [each for each in overview.workers if each.alive]
    others = [
        each for each in alive if app.agents.keys().isdisjoint(each.kinds) and app.action_names.isdisjoint(each.actions)
    ]
    return {kind for each in others for kind in each.kinds} if len(others) < len(alive) else set()


async def _grouped(reports: AsyncIterator[tuple[ReplayReport, str]]) -> list[_Group]:
    groups: dict[tuple[str, Verdict, str | None], _Group] = {}
    async for report, cause in reports:
        key: tuple[str, Verdict, str | None] = report.kind, report.verdict, cause
        reason = "The code fits the log." if report and not report.unmatched else report.reason
        if key not in groups and len(groups) >= _MOST_CAUSES:
            key, reason = (report.kind, report.verdict, None), f"Various causes, such as: {reason}"
        group = groups.setdefault(key, _Group(report.kind, report.verdict, reason))
        group.count += 1
        if len(group.examples) < _EXAMPLES:
            group.examples.append(report.agent)
    return sorted(groups.values(), key=lambda group: (list(_TONES).index(group.verdict), -group.count))


def _lines(group: _Group) -> Iterator[SafeLine]:
    examples = ", ".join(group.examples) + (", ..." if group.count > len(group.examples) else "")
    yield line(paint(group.verdict, _TONES[group.verdict]), f": {group.count:,} of the kind {group.kind} ({examples})")
    yield from block(group.reason, 4)
