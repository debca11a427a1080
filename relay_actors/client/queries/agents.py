"""Reading an agent's ancestors, to see whether they allow its retry."""

import logging

from ...model.errors import Conflict
from ...store.commands.agents import ReadHead
from ...store.heads import Head
from ...store.logs import read_head
from ...store.store import Store

log = logging.getLogger("relay_actors")


async def check_parents_allow_retry(store: Store, name: str) -> None:
    """Refuse a retry that an ancestor would end again, and warn of one whose result its parent will not get."""
    head = await read_head(store, name)
    await _check_ancestors(store, name, head)
    if head.state != "exited" or head.cause == "completed" or not head.parent:
        return
    # A child's ending is sent to its parent as it exits, and the parent's handle keeps the first that it gets.
    parent = await store.submit(ReadHead(agent=head.parent))
    if parent and parent.lineage == head.parent_lineage:
        can_be_retried = parent.state == "exited" and parent.cause != "completed"
        log.warning(
            "%r has already taken the failure of %r, and will not get the result of this retry. %s",
            head.parent,
            name,
            "Retry it too." if can_be_retried else 'To mend a child in time, spawn it with on_failure="block".',
        )


async def _check_ancestors(store: Store, name: str, head: Head) -> None:
    """See `adopt` in lua/lib/children.lua."""
    is_stranded = False
    while head.state == "exited" and head.attached != "no" and head.parent:
        parent = await store.submit(ReadHead(agent=head.parent))
        if parent is None or parent.lineage != head.parent_lineage:
            return
        if passed := _passed_budget(parent):
            raise Conflict(
                f"{name!r} belongs to {head.parent!r}, which has spent {passed}. "
                f"Retry {head.parent!r} first, with a larger budget."
            )
        is_stranded = is_stranded or (head.attached or "0") != parent.continuation
        if parent.cause in ("released", "deadline", "budget") and not is_stranded:
            raise Conflict(
                f"{name!r} belongs to {head.parent!r}, which has exited ({parent.cause}). "
                f"Retry {head.parent!r} first, which retries the children that it still needs."
            )
        head = parent


def _passed_budget(head: Head) -> str | None:
    tokens = int(head.input_tokens) + int(head.output_tokens)
    if head.max_tokens and tokens > int(head.max_tokens):
        return f"{tokens} tokens of a budget of {head.max_tokens}"
    if head.max_nano_usd and int(head.nano_usd) > int(head.max_nano_usd):
        return f"${int(head.nano_usd) / 1e9:.14g} of a budget of ${int(head.max_nano_usd) / 1e9:.14g}"
    return None
