"""Whether Redis is set up to keep what it has accepted."""

from collections.abc import Iterator

from msgspec.structs import replace

from relay_actors import ServerInfo

from ..display.wording import count, size, span
from .results import Finding

_OLDEST_MAJOR = 7
_NEARLY_FULL = 0.8
_SOON = 3600.0
_NOISE = 256 * 1024  # A few clients that come or go between two samples move this much.


def check_server(server: ServerInfo, earlier: ServerInfo | None, seconds: float) -> Iterator[Finding]:
    """`earlier` is the same server, that many `seconds` before."""
    findings = [_version(server), _persistence(server), _eviction(server), _memory(server)]
    if earlier and earlier.used_memory is not None and server.used_memory is not None:
        findings.append(_trend(server.used_memory, earlier.used_memory, server.max_memory, seconds))
    return (replace(finding, subject=server.address) for finding in findings)


def _untold(check: str, needed: str) -> Finding:
    return Finding(check, "unknown", "the server does not say", f"Check with whoever runs it that {needed}.")


def _version(server: ServerInfo) -> Finding:
    major = (server.version or "").partition(".")[0]
    if not major.isdecimal():
        return _untold("version", f"it is {_OLDEST_MAJOR}.0 or later")
    if int(major) < _OLDEST_MAJOR:
        return Finding("version", "fail", f"{server.version} is too old", f"Upgrade to {_OLDEST_MAJOR}.0 or later.")
    uptime = "" if server.uptime is None else f", up for {span(server.uptime)}"
    return Finding("version", "ok", f"{server.version}{uptime}")


def _persistence(server: ServerInfo) -> Finding:
    if server.saving_fails:
        advice = "Free its disk, or mend its permissions. Redis refuses writes meanwhile."
        return Finding("persistence", "fail", "its last write to disk failed", advice)
    if server.append_only is None:
        return _untold("persistence", "it keeps an append-only file, or has replicas")
    replicas = f", {count(server.replicas, 'replica')}" if server.replicas else ""
    if server.append_only:
        return Finding("persistence", "ok", f"append-only file on{replicas}")
    advice = "A restart loses everything since the last snapshot, if there is one. Set appendonly yes."
    return Finding("persistence", "warn", f"no append-only file{replicas}", advice)


def _eviction(server: ServerInfo) -> Finding:
    if server.eviction_policy is None:
        return _untold("eviction", "maxmemory-policy is noeviction")
    evicted = f"; it has evicted {count(server.evicted_keys, 'key')}" if server.evicted_keys else ""
    if server.eviction_policy != "noeviction":
        advice = "When memory runs short it deletes accepted work. Set maxmemory-policy noeviction."
        return Finding("eviction", "fail", f"maxmemory-policy is {server.eviction_policy}{evicted}", advice)
    if evicted:
        return Finding("eviction", "warn", f"noeviction now{evicted}", "Work from before the change may be missing.")
    return Finding("eviction", "ok", "noeviction")


def _memory(server: ServerInfo) -> Finding:
    used, most = server.used_memory, server.max_memory
    if used is None:
        return _untold("memory", "it has room")
    if not most:
        if server.address.startswith("embedded://"):
            return Finding("memory", "ok", f"{size(used)} used")
        advice = "Set maxmemory, so that a full Redis refuses new work and is not killed."
        return Finding("memory", "warn", f"{size(used)} used, and no maxmemory", advice)
    summary, advice = f"{size(used)} of {size(most)} used ({used / most:.0%})", "Raise maxmemory, or shorten retention."
    if used >= most:
        return Finding("memory", "fail", f"{summary}: new work is refused", advice)
    if used >= _NEARLY_FULL * most:
        return Finding("memory", "warn", summary, advice)
    return Finding("memory", "ok", summary)


def _trend(used: int, before: int, most: int | None, seconds: float) -> Finding:
    rate, over = (used - before) / seconds, f"over {span(seconds)}"
    if abs(used - before) < _NOISE:
        return Finding("trend", "ok", f"memory steady {over}")
    summary = f"memory {'growing' if rate > 0 else 'shrinking'} by {size(abs(rate) * 60)} a minute {over}"
    if rate < 0 or not most or used >= most:
        return Finding("trend", "ok", summary)
    left = (most - used) / rate
    summary += f": full in {span(left)} at that rate"
    if left > _SOON:
        return Finding("trend", "ok", summary)
    return Finding("trend", "warn", summary, "Confirm it with a longer --sample, and look for a growing backlog.")
