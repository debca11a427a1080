"""Saving an agent's log, and replaying it against other code to tell whether that code can take the agent over."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from relay_actors import App, Duration, InvalidInput, NotFound, Relay
from relay_actors.runtime.simulation import DryRunner, DryRunResult, Head, StoredLog, read_stored_log, seconds

Verdict = Literal["safe", "blocks", "fails", "undecided"]

_FORMAT = 2
_SHOWN = 5
_TIMEOUT = 60
_READ_AT_ONCE = 16
_MADE_NAME = re.compile(r"-[0-9a-f]{16}\b")  # what ends the name of a child that the code did not name
_OF_A_START = ("agent.spawned", "agent.ready", "agent.resumed")


class _Header(msgspec.Struct):
    """A saved log's first line. Each of the others is an entry, as it is stored: the `earlier` ones come last."""

    relay_actors_log: int
    agent: str
    head: Head
    entries: int
    earlier: int = 0


@dataclass(frozen=True, kw_only=True)
class ReplayReport:
    """What the code would do to the agent. It is true only if the `verdict` is "safe", so `assert report` works.

    `matched` counts the recorded operations that the code made again, and `unmatched` describes the others.

    A replay checks what has happened, and not what comes next, nor the messages still in the inbox. Stateful actors are
    not replayed.
    """

    agent: str
    kind: str
    verdict: Verdict
    reason: str
    matched: int
    unmatched: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.verdict == "safe"

    def __str__(self) -> str:
        return f"{self.agent} ({self.kind}): {self.verdict}. {self.reason}"


async def save_log(relay: Relay, name: str, path: str | os.PathLike[str]) -> None:
    """Write what a replay of that agent needs to a file. It only reads from Redis, and the agent may be running."""
    log = await read_stored_log(relay, name)
    header = _Header(_FORMAT, log.name, log.head, len(log.entries), len(log.earlier))
    lines = msgspec.json.Encoder().encode_lines([header, *log.entries, *log.earlier])
    await asyncio.to_thread(_write, Path(path), lines)


async def replay_log(
    app: App, path: str | os.PathLike[str], *, deps: Any = None, lifespan: bool = False, timeout: Duration = 60
) -> ReplayReport:
    """Replay a saved log against `app`. No step runs, and nothing is called, sent, spawned or recorded.

    `deps` is `ctx.deps`. With `lifespan`, the app's own is opened instead, and does whatever it does.
    """
    if not isinstance(app, App):
        raise TypeError(f"replay_log takes an App and a path, got {app!r}")
    log = await asyncio.to_thread(_read, Path(path))
    async with AsyncExitStack() as lifespans:
        runner = DryRunner(app, deps, lifespans if lifespan else None)
        report, _ = await _replay(runner, log, seconds(timeout, "timeout"), deps is not None or lifespan)
    return report


async def replay_agents(
    app: App, relay: Relay, names: AsyncIterator[str], lifespans: AsyncExitStack | None
) -> AsyncIterator[tuple[ReplayReport, str]]:
    """For `relay-actors check`: each agent's report, and its cause, which is the reason without the agent's payloads.

    It holds only a few logs at a time. An agent that has expired since it was named is left out.
    """

    async def read(name: str) -> StoredLog | None:
        try:
            return await read_stored_log(relay, name)
        except NotFound:
            return None

    runner = DryRunner(app, None, lifespans)
    while batch := [name for _ in range(_READ_AT_ONCE) if (name := await anext(names, None))]:
        for log in filter(None, await asyncio.gather(*map(read, batch))):
            yield await _replay(runner, log, _TIMEOUT, lifespans is not None)


async def _replay(runner: DryRunner, log: StoredLog, timeout: float, has_deps: bool) -> tuple[ReplayReport, str]:
    try:
        async with asyncio.timeout(timeout) as limit:
            result = await runner.run(log)
    except TimeoutError:
        if not limit.expired():
            raise
        raise TimeoutError(
            f"the replay of {log.name!r} did not end in time: does the code loop without waiting?"
        ) from None
    last = next((each for each in reversed([*log.earlier, *log.entries]) if each["type"] not in _OF_A_START), {})
    verdict, reason = _judge(result, last)
    if result.failure and not has_deps and "'NoneType' object" in reason:
        reason += " ctx.deps was None: if the code needs it, give deps or open the lifespan."
    report = ReplayReport(
        agent=log.name,
        kind=log.head.kind,
        verdict=verdict,
        reason=reason,
        matched=result.matched,
        unmatched=tuple(result.unmatched),
    )
    return report, _cause(result, last)


def _cause(result: DryRunResult, last: dict[str, str]) -> str:
    failure = result.failure and result.failure | {"error": ""}
    verdict, cause = _judge(msgspec.structs.replace(result, matched=0, failure=failure), last)
    if verdict == "undecided":
        cause = _some(result.new_work)  # What is left of the log says only how far this agent has come.
    for described in sorted(result.plainly, key=len, reverse=True):
        cause = cause.replace(described, result.plainly[described])
    return _MADE_NAME.sub("", cause)


def _judge(result: DryRunResult, last: dict[str, str]) -> tuple[Verdict, str]:
    failure = result.failure
    if result.mismatch:
        return "blocks", result.mismatch + (f" {_failing(failure)}" if failure else "")
    if failure:
        had_failed = last.get("cause") == "failed" or "failure" in last
        as_before = had_failed and last.get("error_type") == failure.get("error_type")
        if not as_before or result.unmatched:
            return "fails", _failing(failure)
    if result.unmatched and result.new_work:
        return "undecided", (
            f"The code makes {_some(result.new_work)}, which the log does not have, and a replay cannot go past "
            f"that. A worker would run it, and then go on or block. Not yet matched: {_some(result.unmatched)}"
        )
    dropped = f" The code no longer makes {_some(result.unmatched)}." if result.unmatched else ""
    return "safe", f"Recorded operations matched: {result.matched}.{dropped}"


def _failing(failure: dict[str, str]) -> str:
    error = ": ".join(filter(None, (failure.get("error_type"), failure.get("error"))))
    frames = [line.strip() for line in failure.get("traceback", "").splitlines() if line.startswith('  File "')]
    return f"The code fails with {error}" + (f" ({frames[-1]})." if frames else ".")


def _some(operations: Sequence[str]) -> str:
    more = f"; and {len(operations) - _SHOWN} more" if len(operations) > _SHOWN else ""
    return "; ".join(operations[:_SHOWN]) + more


def _write(path: Path, lines: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)  # It holds the agent's payloads.
    path.write_bytes(lines)


def _read(path: Path) -> StoredLog:
    first, _, rest = path.read_bytes().partition(b"\n")
    try:
        header = msgspec.json.decode(first, type=_Header)
        if header.relay_actors_log > _FORMAT:
            raise InvalidInput(f"{path} was saved by a newer release. Upgrade relay-actors.")
        entries = msgspec.json.Decoder(dict[str, str]).decode_lines(rest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidInput(f"{path} is not a log that save_log or `relay-actors save-log` wrote: {error}") from None
    if len(entries) != (total := header.entries + header.earlier):
        raise InvalidInput(f"{path} has {len(entries)} of its {total} entries. Save it again.")
    if not (header.head.lineage and all("type" in each for each in entries) and entries and "input" in entries[0]):
        raise InvalidInput(f"{path} lacks fields that a replay needs. Save it again.")
    return StoredLog(header.agent, header.head, entries[: header.entries], entries[header.entries :])
