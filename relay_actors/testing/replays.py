"""Saving an agent's log, and replaying it against other code to tell whether that code can take the agent over."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from relay_actors import App, Duration, InvalidInput, Relay
from relay_actors.runtime.simulation import DryRunResult, Head, StoredLog, dry_run, read_stored_log, seconds

Verdict = Literal["safe", "blocks", "fails", "undecided"]

_FORMAT = 1
_SHOWN = 5


class _Header(msgspec.Struct):
    """A saved log's first line. Each of the others is an entry, as it is stored."""

    relay_actors_log: int
    agent: str
    head: Head
    entries: int


@dataclass(frozen=True, kw_only=True)
class ReplayReport:
    """What the code would do to the agent. It is true only if the `verdict` is "safe", so `assert report` works.

    `matched` counts the recorded operations that the code made again, and `unmatched` describes the others.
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
    lines = msgspec.json.Encoder().encode_lines([_Header(_FORMAT, log.name, log.head, len(log.entries)), *log.entries])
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
    try:
        async with asyncio.timeout(seconds(timeout, "timeout")) as limit:
            result = await dry_run(app, log, deps, lifespan)
    except TimeoutError:
        if not limit.expired():
            raise
        raise TimeoutError(f"the replay of {path} did not end in time: does the code loop without waiting?") from None
    verdict, reason = _judge(result, log.entries[-1])
    if result.failure and deps is None and not lifespan and "'NoneType' object" in reason:
        reason += " ctx.deps was None: if the code needs it, give deps or open the lifespan."
    return ReplayReport(
        agent=log.name,
        kind=log.head.kind,
        verdict=verdict,
        reason=reason,
        matched=result.matched,
        unmatched=tuple(result.unmatched),
    )


def _judge(result: DryRunResult, last: dict[str, str]) -> tuple[Verdict, str]:
    failure = result.failure
    if result.mismatch:
        return "blocks", result.mismatch + (f" {_failing(failure)}" if failure else "")
    if failure:
        as_before = last.get("cause") == "failed" and last.get("error_type") == failure.get("error_type")
        if not as_before or result.unmatched:
            return "fails", _failing(failure)
    if result.unmatched and result.new_work:
        return "undecided", (
            f"The code makes {_some(result.new_work)}, which the log does not have, and a replay cannot go past "
            f"that. It has not made {_some(result.unmatched)}. If that was renamed, it would run again."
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
    if len(entries) != header.entries:
        raise InvalidInput(f"{path} has {len(entries)} of its {header.entries} entries. Save it again.")
    if not (header.head.lineage and all("type" in each for each in entries) and entries and "input" in entries[0]):
        raise InvalidInput(f"{path} lacks fields that a replay needs. Save it again.")
    return StoredLog(header.agent, header.head, entries)
