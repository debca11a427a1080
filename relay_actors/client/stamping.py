"""Asking the installed instruments for the headers of a call or a spawn."""

import logging

import msgspec

from ..model.instruments import Work, installed
from ..store.commands.agents import Spawn
from ..store.commands.base import Effect
from ..store.commands.calls import Invoke

log = logging.getLogger("relay_actors")

# Every public event of the work repeats them.
_MOST_BYTES = 16_384


def stamp(command: Effect) -> None:
    """Headers are added last, so that they are part of no id and no digest."""
    if isinstance(command, Invoke):
        work = Work(type="action", name=command.action, id=command.call, agent=command.actor, kind=command.kind)
        command.headers = headers_for(work)
    elif isinstance(command, Spawn):
        work = Work(type="agent", name=command.kind, id=command.generation, agent=command.agent, kind=command.kind)
        command.headers = headers_for(work)


def headers_for(work: Work) -> str | None:
    """As they are stored. They are also left in `work`."""
    stored = None
    for instrument in tuple(installed):
        try:
            if given := instrument.sending(work):
                headers = {**work.headers, **msgspec.convert(given, dict[str, str])}
                if len(text := msgspec.json.encode(headers)) > _MOST_BYTES:
                    raise ValueError(f"headers may take {_MOST_BYTES} bytes in all, got {len(text)}")
                work.headers, stored = headers, text.decode()
        except Exception:
            log.exception(
                "The instrument %r failed; the %s %r goes without its headers", instrument, work.type, work.name
            )
    return stored
