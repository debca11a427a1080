"""Whether a namespace's work is moving."""

from collections.abc import Iterator

from relay_actors import ArchiveInfo, LimitInfo, Overview, ScheduleInfo

from ..display.wording import command_line, count, span
from .limits import holding_queue
from .results import Finding, Level


def check_work(overview: Overview, limits: list[LimitInfo], max_lag: float) -> Iterator[Finding]:
    """`max_lag` is how many seconds anything may wait before it counts as late."""
    yield _workers(overview)
    queues, listeners = len(overview.queues), len(overview.listeners)
    yield from [*_queues(overview, limits, max_lag)] or [Finding("queues", "ok", f"{queues}, none unserved or late")]
    yield from [*_listeners(overview, max_lag)] or [Finding("listeners", "ok", f"{listeners}, none stalled")]
    yield _timers(overview, max_lag)
    if blocked := overview.agents["blocked"]:
        summary = f"{count(blocked, 'agent')} blocked on a replay mismatch or a failure"
        yield Finding("agents", "fail", summary, "List them, and ask `why`:", command_line("ps --state blocked"))
    else:
        yield Finding("agents", "ok", "none blocked")
    if dropped := overview.dropped_dead_letters:
        summary = f"{overview.dead_letters:,} given up, and {dropped:,} older ones lost to max_dead_letters"
        yield Finding("dead_letters", "fail", summary, "Redrive or discard all that are left:", command_line("dead"))
    elif overview.dead_letters:
        summary = f"{overview.dead_letters:,} given up"
        yield Finding("dead_letters", "warn", summary, "Mend the cause, then redrive them:", command_line("dead"))
    else:
        yield Finding("dead_letters", "ok", "none")


def check_schedules(overview: Overview, schedules: list[ScheduleInfo]) -> Iterator[Finding]:
    """With no living worker, nothing can be said of what the apps declare."""
    living = [worker for worker in overview.workers if worker.alive]
    declared = {name for worker in living for name in worker.schedules}
    left = [each.name for each in schedules if living and each.declared and each.name not in declared]
    for name in left:
        summary = f"{name!r} came from an app, and no live worker declares it"
        advice = "It stays until it is removed. Start its worker or, if its code is gone for good, remove it:"
        yield Finding("schedules", "warn", summary, advice, command_line("schedules remove", name), name)
    if schedules and not left:
        yield Finding(
            "schedules", "ok", f"{len(schedules):,}, of which {sum(each.paused for each in schedules):,} paused"
        )


def check_archive(archive: ArchiveInfo, max_lag: float) -> Iterator[Finding]:
    if archive.problem:
        advice = "While the workers cannot use it, hibernating agents cannot wake, and Redis's memory grows."
        yield Finding("archive", "fail", archive.problem, advice)
    else:
        yield Finding("archive", "ok", "it answers, and is this namespace's own")
    summary = f"{count(archive.waiting, 'log')} due to move, and {count(archive.unfiled, 'row')} to write"
    if archive.lag > max_lag:
        advice = "Any live worker moves them. If there is one, see its log, and the load on the database."
        yield Finding("moving", "warn", f"{summary}, up to {span(archive.lag)} late", advice)
    else:
        yield Finding("moving", "ok", summary)


def _workers(overview: Overview) -> Finding:
    alive = sum(worker.alive for worker in overview.workers)
    if not alive:
        advice = "Nothing runs and no timer fires. Start one:"
        return Finding("workers", "fail", "none is alive", advice, command_line("worker MODULE:APP"))
    if lost := [worker.id for worker in overview.workers if not worker.alive]:
        advice = "The others take over the work. Its log, or the kernel's, says why it stopped."
        return Finding("workers", "warn", f"{alive} alive; the lease ran out for {', '.join(lost)}", advice)
    return Finding("workers", "ok", f"{alive} alive")


def _queues(overview: Overview, limits: list[LimitInfo], max_lag: float) -> Iterator[Finding]:
    for queue in overview.queues:
        noun = "call" if queue.type == "action" else "agent"
        if not queue.workers and (held := queue.waiting + queue.running):
            summary = f"{queue.name!r} has {count(held, noun)} and no live worker"
            advice = "Start a worker whose app has it, or check how its callers spell it."
            yield Finding("queues", "fail", summary, advice, subject=queue.name)
        elif queue.lag > max_lag:
            summary = f"{queue.name!r} has {count(queue.waiting, noun)} waiting, for up to {span(queue.lag)}"
            advice, command = "Add workers, or raise their --concurrency.", None
            if full := holding_queue(limits, queue):
                advice = f"More workers will not help the work that {full[0].summary} {full[0].advice}"
                command = full[0].command
            yield Finding("queues", "warn", summary, advice, command, queue.name)


def _listeners(overview: Overview, max_lag: float) -> Iterator[Finding]:
    for listener in overview.listeners:
        group, behind = listener.group, f"is {span(listener.lag)} behind"
        if not listener.workers and listener.lag:
            summary = f"{group!r} {behind} and has no live worker"
            advice = "It holds the feed in memory. Start its worker or, only if its code is gone for good, remove it:"
            level: Level = "fail" if listener.lag > max_lag else "warn"
            yield Finding("listeners", level, summary, advice, command_line("remove-listener", group), group)
        elif listener.lag > max_lag:
            advice = "Its handler is slow, hangs, or is retrying an event: see the workers' logs."
            yield Finding("listeners", "warn", f"{group!r} {behind}", advice, subject=group)


def _timers(overview: Overview, max_lag: float) -> Finding:
    if overview.delivery_lag <= max_lag:
        return Finding("timers", "ok", "none late")
    summary = f"timers and messages between agents are up to {span(overview.delivery_lag)} late"
    return Finding("timers", "fail", summary, "Any live worker delivers them. If there is one, see its log.")
