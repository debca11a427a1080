"""A namespace on one screen."""

from collections.abc import Sequence

from relay_actors import Overview

from .lines import SafeLine, Tone, line, paint, table
from .wording import count, cut, span, stamp

_BARS = "▁▂▃▄▅▆▇█"
_MINUTES_DRAWN = 30
_LATE = 5.0


def overview_lines(namespace: str, overview: Overview, height: int | None = None) -> list[SafeLine]:
    """With a `height`, the longest tables lose rows until it fits. In each, what is worst comes first."""
    head = [line(paint(namespace, "strong"), "  ", stamp(overview.at)), *_totals(overview), line(), *_ended(overview)]
    tables = [each for each in (_queues(overview), _listeners(overview), _workers(overview)) if len(each) > 1]
    rows = max(map(len, tables), default=0)
    while height and rows > 3 and len(head) + sum(1 + min(rows, len(each)) for each in tables) > height:
        rows -= 1
    for each in tables:
        shown = each if len(each) <= rows else [*each[: rows - 1], paint(f"... {len(each) - rows + 1} more", "faint")]
        head += [line(), *shown]
    return head


def _flag(text: object, tone: Tone, raised: object) -> SafeLine:
    return paint(text, tone if raised else "plain")


def _totals(overview: Overview) -> list[SafeLine]:
    alive, agents = sum(worker.alive for worker in overview.workers), overview.agents
    late = paint(f", timers {span(overview.delivery_lag)} late", "bad") if overview.delivery_lag > _LATE else ""
    return [
        line(
            *(_flag(count(alive, "worker"), "bad", not alive), ", "),
            *(_flag(count(overview.questions, "open question"), "warn", overview.questions), ", "),
            *(_flag(count(overview.dead_letters, "dead letter"), "bad", overview.dead_letters), late),
        ),
        line(
            f"Agents: {agents['running']:,} running, {agents['queued']:,} queued, {agents['parked']:,} parked, ",
            _flag(f"{agents['blocked']:,} blocked", "bad", agents["blocked"]),
            f", {agents['exited']:,} exited",
        ),
    ]


def _ended(overview: Overview) -> list[SafeLine]:
    rows = []
    for what in ("calls_completed", "calls_failed", "agents_completed", "agents_failed"):
        counts = [getattr(minute, what) for minute in overview.minutes]
        numbers = [counts[-1], counts[-2], sum(counts)]
        cells = [_flag(f"{number:,}", "bad", number and "failed" in what) for number in numbers]
        rows.append([what.replace("_", " "), *cells, _chart(counts[-_MINUTES_DRAWN:])])
    header = ["ENDED", "THIS MIN", "LAST MIN", "HOUR", f"LAST {_MINUTES_DRAWN} MIN"]
    return table(header, rows, numbers=header[1:4])


def _chart(counts: Sequence[int]) -> str:
    most = max(counts)
    return "".join(_BARS[(each * len(_BARS) - 1) // most] if each else "·" for each in counts)


def _queues(overview: Overview) -> list[SafeLine]:
    queues = sorted(overview.queues, key=lambda each: (-each.lag, -each.waiting, -each.running, each.name))
    rows = [
        [
            *(each.name, each.type, _flag(each.workers, "bad", not each.workers), f"{each.running:,}"),
            f"{each.waiting:,}",
            _flag(span(each.lag) if each.lag else "-", "warn", each.lag > _LATE),
            f"{each.throttled:,} held by a rate" if each.throttled else "",
        ]
        for each in queues
    ]
    header = ["QUEUE", "TYPE", "WORKERS", "RUNNING", "WAITING", "LAG", ""]
    return table(header, rows, numbers=header[2:6])


def _listeners(overview: Overview) -> list[SafeLine]:
    rows = [
        [
            *(each.group, _flag(each.workers, "bad", not each.workers), each.in_hand),
            _flag(span(each.lag) if each.lag else "-", "warn", each.lag > _LATE),
        ]
        for each in sorted(overview.listeners, key=lambda each: -each.lag)
    ]
    header = ["LISTENER", "WORKERS", "IN HAND", "LAG"]
    return table(header, rows, numbers=header[1:])


def _workers(overview: Overview) -> list[SafeLine]:
    rows = [
        [
            each.id,
            paint("alive", "good") if each.alive else paint("lost", "bad"),
            cut(", ".join((*each.kinds, *each.actions, *each.listeners)), 60),
        ]
        for each in sorted(overview.workers, key=lambda each: each.alive)
    ]
    return table(["WORKER", "LEASE", "SERVES"], rows)
