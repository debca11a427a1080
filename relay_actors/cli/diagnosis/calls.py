"""Why a call has no outcome yet."""

from relay_actors import Overview

from ..display.wording import command_line, count, span
from .results import Reason


def explain_call(overview: Overview, action: str, actor: str | None) -> Reason:
    """The queue's side of a call, with a summary that stands alone."""
    family, name = ("action", action) if actor is None else ("agent", actor)
    queue = next((each for each in overview.queues if (each.type, each.name) == (family, name)), None)
    if not queue or not queue.workers:
        return Reason(
            type="no_worker",
            subject=action,
            summary=f"No live worker serves {action!r}.",
            stuck=True,
            advice="Start one whose app has it:",
            command=command_line("worker MODULE:APP"),
        )
    summary = f"It has {count(queue.workers, 'worker')}, {queue.running:,} running and {queue.waiting:,} waiting"
    if queue.waiting:
        advice = "If that is too slow, add workers, or raise the action's concurrency= or rate=."
        return Reason(type="call", subject=action, summary=f"{summary}, for up to {span(queue.lag)}.", advice=advice)
    if queue.running:
        return Reason(type="call", subject=action, summary=f"{summary}.")
    advice = "So the call is delayed, or is pausing before a retry. The workers' logs say why an attempt failed."
    return Reason(type="call", subject=action, summary=f"{summary}.", advice=advice)


def explain_any_call(overview: Overview) -> list[Reason]:
    """For a call known only by its id, which does not tell its action."""
    if any(worker.alive for worker in overview.workers):
        return []
    summary, command = "There is no live worker.", command_line("worker MODULE:APP")
    return [Reason(type="no_worker", subject="", summary=summary, stuck=True, advice="Start one:", command=command)]
