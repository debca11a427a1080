"""The loop that runs an agent's function against its journal, on a worker and in a dry run alike."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections import deque
from contextlib import closing
from typing import Any

from ...model.app.definitions import AgentDefinition
from ...model.errors import InvalidInput, RelayError
from ...model.events.entries import Fields
from ...model.failures import failure, summary
from ...model.instruments import doing
from ...model.settings import read_payload
from ..draft import Draft
from .context import AgentContext
from .host import Host
from .messaging import with_recorded_defaults
from .replay.journal import HeldBack, Journal
from .replay.loop import NOT_SHARED
from .replay.operation import Operation
from .replay.records import Record
from .replay.runs import Runs
from .results import ResultWriter

log = logging.getLogger("relay_actors")

# The most outcomes that a replay gives before it lets the rest of the worker run.
_SLICE = 256
_MOST_STAND_INS = 32


class Driver(ABC):
    """`start` is the log entry that the replay begins at. Each hook gives whether to go on."""

    def __init__(self, host: Host, definition: AgentDefinition, start: Fields, deps: Any) -> None:
        self._host, self._journal, self._definition, self._start, self._deps = (
            host,
            host.journal,
            definition,
            start,
            deps,
        )
        self._journal.records_arguments = definition.records_arguments
        self._results = ResultWriter(host.settings, definition, start.get("result_schema"))
        ctx: AgentContext[Any] = AgentContext(host, definition, self._results, deps, start.get("memo", "null"))
        self._function = self._journal.loop.create_task(self._call_function(ctx))
        if self._journal.head.cancel:
            self._journal.expect_cancel(self._function.cancel)

    async def drive(self) -> bool:
        """True if the function came to an end or a verdict; False if a hook stopped it."""
        journal = self._journal
        while True:
            if not self._replay():
                thread = journal.loop.awaits_thread
                await (asyncio.wait([thread]) if thread else asyncio.sleep(0))
                continue
            if not journal.verdict and not self._function.done():
                journal.begin_new(self._held_back())
                if journal.began_steps:
                    await asyncio.sleep(0)  # One that waits for nothing has then ended, and no sleep is needed.
                    if journal.has_unbegun:
                        continue
            if journal.suspect:
                await self._judge(*journal.suspect)
                continue
            if journal.verdict or self._function.done():
                journal.check_nothing_dropped("came to its end", ending=True)
                return True
            if not await (self._record_outcomes() if journal.stage() else self._wait()):
                return False

    def _held_back(self) -> HeldBack:
        return "nothing"

    async def _judge(self, step: Operation, record: Record) -> None:
        journal = self._journal
        journal.suspect = None
        journal.cleared.add(record)
        trial = Journal(
            journal.name, journal.head, Runs.of(journal.history.entries or ()), Draft(), deque(), lambda: None
        )
        with closing(trial):
            host = Host.of(trial, self._host.relay, self._host.clock, None)
            if await _RenameTrial(host, self._definition, self._start, self._deps).finds_renamed(step, record):
                journal.block(f"The log has {record}, but the code now makes {step} in its place.", (step, record))

    @abstractmethod
    async def _record_outcomes(self) -> bool:
        """The draft has outcomes, which the function gets only after `Journal.committed`."""

    @abstractmethod
    async def _wait(self) -> bool:
        """Every branch is blocked, and nothing has come."""

    async def _call_function(self, ctx: AgentContext[Any]) -> Any:
        doing.set(ctx)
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
        if self._journal.is_cancelled and self._function.cancelled():
            return {"cause": "cancelled"}
        try:
            returned = self._function.result()
            if not self._journal.has_final and self._results.is_result(returned):
                self._journal.draft.append(self._results.entry(returned, True, None), public=True)
        except BaseException as error:  # It comes from the function's task, not from this one.
            outcome = failure("", error)
            del outcome["code"]
            if isinstance(error, RuntimeError) and str(error).endswith("is bound to a different event loop"):
                outcome["error"] = NOT_SHARED
            name, is_ours = self._journal.name, isinstance(error, RelayError)
            log.warning("The agent %r failed: %s", name, summary(outcome), exc_info=not is_ours)
            return {"cause": "failed", **outcome}
        return {"cause": "completed"}


class _RenameTrial(Driver):
    """Tells a renamed step from an added one, which look the same until they have run.

    In a replay that is thrown away, new steps get the outcomes of the records that are left. If the code then goes on
    to make the step that the log has there, the new one was added.
    """

    _used = 0

    async def finds_renamed(self, step: Operation, record: Record) -> bool:
        journal = self._journal
        steps = (each for each in journal.history.records if each.kind == "step")
        self._stand_ins = [each for each in steps if each.position >= record.position] or [record]
        self._record, *later = self._stand_ins
        has_ended = await self.drive()
        if self._record.matched or any((each.kind, each.name) == ("step", record.name) for each in journal.pending):
            return False
        has_failed = self._function.done() and (self._function.cancelled() or self._function.exception())
        if has_failed or (journal.verdict and journal.verdict.end == "blocked"):
            # Under another name and nothing else, its own record would have done.
            return self._used > 1 and step.digests == record.digests
        waits = journal.pending.with_role("step", "receipt", "work", "rest")
        # A receive leaves no record while it waits, so it may well be where the old code was parked.
        has_new_work = any(not each.recorded and each.kind != "receive" for each in waits)
        return has_ended or not has_new_work or any(each.matched for each in later) or step.digests == record.digests

    async def _judge(self, step: Operation, record: Record) -> None:
        self._journal.suspect = None
        self._journal.cleared.add(record)

    async def _record_outcomes(self) -> bool:
        self._journal.committed()
        self._journal.draft.take()
        await asyncio.sleep(0)
        return not self._record.matched

    async def _wait(self) -> bool:
        step = next(iter(self._journal.pending.steps), None)
        if step is None or self._record.matched or self._used >= _MOST_STAND_INS:
            return False
        left = [each for each in self._stand_ins if not each.matched]
        outcome = left[min(self._used, len(left) - 1)].outcome or {}
        self._used += 1
        self._journal.arrive(step, step.mark(dict(outcome)))
        return True
