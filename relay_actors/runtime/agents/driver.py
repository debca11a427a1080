"""The loop that runs an agent's function against its journal, on a worker and in a dry run alike."""

import asyncio
import logging
from abc import ABC, abstractmethod
from typing import Any

from ...model.app.definitions import AgentDefinition
from ...model.errors import InvalidInput, RelayError
from ...model.events.entries import Fields
from ...model.failures import failure, summary
from ...model.instruments import doing
from ...model.settings import read_payload
from .context import AgentContext
from .host import Host
from .messaging import with_recorded_defaults
from .results import ResultWriter

log = logging.getLogger("relay_actors")

# The most outcomes that a replay gives before it lets the rest of the worker run.
_SLICE = 256


class Driver(ABC):
    """`start` is the log entry that the replay begins at. Each hook gives whether to go on."""

    def __init__(self, host: Host, definition: AgentDefinition, start: Fields, deps: Any) -> None:
        self._journal, self._definition, self._start = host.journal, definition, start
        self._journal.records_arguments = definition.records_arguments
        self._results = ResultWriter(host.settings, definition, start.get("result_schema"))
        ctx: AgentContext[Any] = AgentContext(host, definition, self._results, deps)
        self._function = self._journal.loop.create_task(self._call_function(ctx))

    async def drive(self) -> bool:
        """True if the function came to an end or a verdict; False if a hook stopped it."""
        journal = self._journal
        while True:
            if not self._replay():
                await asyncio.sleep(0)
                continue
            if not journal.verdict and not self._function.done():
                journal.begin_new(steps=self._may_begin_steps())
            if journal.verdict or self._function.done():
                journal.check_nothing_dropped("came to its end", ending=True)
                return True
            if not await (self._record_outcomes() if journal.stage() else self._wait()):
                return False

    def _may_begin_steps(self) -> bool:
        return True

    @abstractmethod
    async def _record_outcomes(self) -> bool:
        """The draft has outcomes, which the function gets only after `Journal.committed`."""

    @abstractmethod
    async def _wait(self) -> bool:
        """Every branch is blocked, and nothing has come."""

    async def _call_function(self, ctx: AgentContext[Any]) -> Any:
        doing.set(self._journal)
        definition, text, history = self._definition, self._start["input"], self._journal.history
        handler = definition.handler
        has_begun = history.length or history.settled >= 0
        try:
            if self._journal.head.raw and self._journal.head.format != "1" and not has_begun:
                input = handler.read_raw(definition.input, text, definition.kind)
            else:
                input = read_payload(definition.input, text, definition.kind, InvalidInput)
        except InvalidInput as error:
            if has_begun:
                self._journal.block(f"The log has an input that no longer fits the agent's type: {error}.")
            raise
        input = await with_recorded_defaults(self._journal, definition.input, text, input, "input")
        return await (handler.fn(ctx, input) if handler.takes_input else handler.fn(ctx))

    def _replay(self) -> bool:
        """Give the function its outcomes one at a time, letting every branch run until it blocks after each.

        False if it stopped early, to let the outer loop turn.
        """
        journal = self._journal
        for _ in range(_SLICE):
            if not journal.loop.run_ready():
                break
            if journal.verdict or self._function.done() or not journal.deliver_next():
                return True
        return False

    def _exit(self) -> Fields:
        """The fields of the exit of a function that has ended. What it returned goes in the draft, as its result."""
        try:
            returned = self._function.result()
            if not self._journal.has_final and self._results.is_result(returned):
                self._journal.draft.append(self._results.entry(returned, True, None), public=True)
        except BaseException as error:  # It comes from the function's task, not from this one.
            outcome = failure("", error)
            del outcome["code"]
            name, is_ours = self._journal.name, isinstance(error, RelayError)
            log.warning("The agent %r failed: %s", name, summary(outcome), exc_info=not is_ours)
            return {"cause": "failed", **outcome}
        return {"cause": "completed"}
