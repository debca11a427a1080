"""The reasons that have to do with the archive."""

from relay_actors import Relay, Status, Unavailable

from ..display.wording import command_line
from .results import Reason


async def held_by_archive(relay: Relay, status: Status) -> Reason | None:
    """A worker has it, and it has named no wait: it may not have got its log, or a large payload, yet."""
    if status.state != "running" or status.waiting_on or not (archive := await relay.archive()) or not archive.problem:
        return None
    needs = "needs its log from the archive" if status.archived else "may need a large payload from the archive"
    return Reason(
        type="archive",
        subject=archive.url,
        summary=f"{needs}, which cannot be used from here.",
        detail=archive.problem,
        advice="If its worker cannot use it either, the agent goes on when the archive is back.",
    )


def lost_log(status: Status) -> Reason | None:
    if status.state != "blocked" or not any("archive" in wait.subject for wait in status.waiting_on):
        return None
    return Reason(
        type="archive",
        subject=status.name,
        summary="is blocked: the archive lacked a part of its log.",
        stuck=True,
        advice="Restore the archive from a backup that is no older than Redis's data. Then:",
        command=command_line("resume", status.name),
    )


def unreadable_log(status: Status, error: Unavailable) -> Reason:
    waits = ", ".join(f"{wait.type} {wait.subject}" for wait in status.waiting_on)
    state = f"exited: {status.cause}" if status.cause else f"is {status.state}{waits and f', waiting on {waits}'}"
    summary = f"{state}. The rest is in its archived log, which cannot be read."
    return Reason(type="archive", subject=status.name, summary=summary, detail=str(error))
