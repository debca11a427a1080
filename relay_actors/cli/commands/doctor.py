"""`relay-actors doctor`: check Redis and the work in it, and say what to mend."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator

import click

from relay_actors import Relay

from ..common.arguments import duration
from ..common.exits import WORK_FAILED
from ..common.operator import operator_command
from ..diagnosis.limits import check_limits
from ..diagnosis.results import Finding
from ..diagnosis.server_checks import check_server
from ..diagnosis.work_checks import check_archive, check_schedules, check_work
from ..display.lines import SafeLine, Tone, block, line, padded, paint
from ..display.output import Output
from ..display.wording import count

_TONES: dict[str, Tone] = {"ok": "good", "unknown": "faint", "warn": "warn", "fail": "bad"}
_LEVEL_WIDTH, _CHECK_WIDTH = 9, 14


@operator_command("doctor", "doctor", "doctor --sample 1m --strict --json", any_server=True)
@click.option("--sample", type=duration, default="2s", show_default=True, help="How long to watch memory. 0 skips it.")
@click.option("--max-lag", type=duration, default="60s", show_default=True, help="How long work may wait.")
@click.option("--strict", is_flag=True, help="Exit with 1 on a warning too.")
async def command(relay: Relay, out: Output, sample: float, max_lag: float, strict: bool) -> int:
    """Check Redis and the work in it, and say what to mend. Exits with 1 if a check fails.

    Of Redis: version, persistence, eviction, memory and its trend. Of the work: workers, queues that nobody serves,
    stalled listeners, late timers, blocked agents, dead letters, and schedules that no app declares any more. Of the
    archive, if there is one: whether it answers, and whether moving keeps up.

    A failure is work that is stuck or can be deleted: a failed write to disk, eviction, full memory, no live worker, a
    queue that nobody serves, a late timer, a blocked agent, or an archive that does not answer. A warning is a risk:
    no append-only file, memory past 80% or full within an hour, lag past --max-lag, a limit of 0, or dead letters.

    It asks Redis only for `INFO`, so it works on hosted servers that refuse `CONFIG`. For the same reason it cannot
    see `appendfsync` or a snapshot schedule. What a server will not tell is `unknown`, which is no failure. A short
    sample mistakes a burst for a trend: confirm one with `--sample 5m`.

    With `--json`, each line has `check`, `level`, `summary`, `advice`, `command` and `subject`.
    """
    earlier = {server.address: server for server in await relay.servers()} if sample else {}
    began = time.monotonic()
    await asyncio.sleep(sample)
    servers, seconds = await relay.servers(), time.monotonic() - began
    sections = {
        f"Redis at {server.address}": list(check_server(server, earlier.get(server.address), seconds))
        for server in servers
    }
    overview, limits, schedules = await relay.overview(), await relay.limits(), await relay.schedules()
    sections[f"Namespace {relay.namespace}"] = [
        *check_work(overview, limits, max_lag),
        *check_limits(limits),
        *check_schedules(overview, schedules),
    ]
    if archive := await relay.archive():
        sections[f"Archive at {archive.url}"] = list(check_archive(archive, max_lag))
    for title, findings in sections.items():
        out.show_all(findings, [paint(title, "strong"), *(each for one in findings for each in _lines(one)), ""])
    levels = Counter(finding.level for findings in sections.values() for finding in findings)
    unknown = f", {levels['unknown']} unknown" if levels["unknown"] else ""
    out.show_all([], [f"{count(levels['fail'], 'failure')}, {count(levels['warn'], 'warning')}{unknown}."])
    return WORK_FAILED if levels["fail"] or (strict and levels["warn"]) else 0


def _lines(finding: Finding) -> Iterator[SafeLine]:
    level = padded(paint(finding.level, _TONES[finding.level]), _LEVEL_WIDTH)
    yield line("  ", level, padded(finding.check, _CHECK_WIDTH), finding.summary)
    if finding.advice:
        yield from block(finding.advice, 2 + _LEVEL_WIDTH + _CHECK_WIDTH)
    if finding.command:
        yield from block(finding.command, 4 + _LEVEL_WIDTH + _CHECK_WIDTH, "command")
