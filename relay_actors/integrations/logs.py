"""Standard `logging` that says which agent or call a record comes from, and is quiet on replay."""

import logging

from relay_actors import Work, current_work

__all__ = ["WorkFilter"]

_ATTRIBUTES = ("agent", "step", "action", "invocation", "listener", "event")


class WorkFilter(logging.Filter):
    """For a handler. It drops what an agent logs again on a replay, and labels every other record.

    A record gets `agent`, `step`, `action`, `invocation`, `listener` and `event`, each None where it does not apply,
    and `work`, which lists those that do. What a call gives as `extra` is left alone.

    The labels follow tasks, plain `def` handlers and `asyncio.to_thread`, but not a `threading.Thread` that you start.
    With a `QueueHandler`, put the filter on that one.

    Logs are not recorded, so the filter can err in two ways. A line is repeated if its worker stopped before the log
    showed what came next, such as in the middle of a step. A line can be lost if several branches' outcomes were
    recorded together and the agent left its worker before it was given them.
    """

    def __init__(self) -> None:
        super().__init__()

    def filter(self, record: logging.LogRecord) -> bool:
        """Label the record, and say whether to keep it."""
        work = current_work()
        if work and work.replaying:
            return False
        labels = _labels(work) if work else {}
        for name in _ATTRIBUTES:
            vars(record).setdefault(name, labels.get(name))
        vars(record).setdefault("work", " ".join(f"{name}={value}" for name, value in labels.items()))
        return True


def _labels(work: Work) -> dict[str, str]:
    labels = {"agent": work.agent} if work.agent else {}
    match work.type:
        case "step":
            labels |= {"step": work.name}
        case "action":
            labels |= {"action": work.name, "invocation": work.id}
        case "listener":
            labels |= {"listener": work.name, "event": work.id}
    return labels
