"""One worker's run of an agent: replay its log, then go on until it parks for good, exits or is handed over."""

import asyncio
import logging
import math
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from typing import Any

from ...client.requests import headers_for
from ...model.app.definitions import AgentDefinition
from ...model.errors import LimitExceeded
from ...model.events.entries import Fields
from ...model.failures import storable
from ...model.instruments import Ending, doing, installed
from ...store.archive.rows import Missing
from ...store.commands.messaging import Join
from ...store.commands.workers import section_for
from ...store.logs import read_for_replay
from ...store.store import FOREVER
from ..dispatch.cold_start import ColdStart
from ..dispatch.job import Job
from ..execution.instruments import Instrumented
from ..ownership import Ownership
from ..worker.state import WorkerState
from .driver import Driver
from .host import Host
from .replay.journal import HeldBack, Journal
from .replay.runs import Runs
from .spending import check_budgets

log = logging.getLogger("relay_actors")

# A step that takes longer than this is worth a commit of its own, so that `status()` can name it.
_NOTEWORTHY = 0.25
# The longer a replay would take, the longer an agent stays in memory: a second for every so many operations.
_OPERATIONS_A_SECOND = 100
_LONGEST_LINGER = 60.0
# How long the steps of an agent that is cancelled get to unwind, before its clean-up may begin.
_UNWIND = 5.0
# How long an agent that began under a paused budget gives that pause to reach it, before it goes back to its queue.
_PAUSE_ON_ITS_WAY = 0.1


async def run_agent(worker: WorkerState, definition: AgentDefinition, deps: Any, job: Job) -> None:
    with Ownership(worker, job, definition.kind) as ownership:
        ownership.limits = definition.limits
        try:
            with ColdStart(worker, job) as start:
                opened = await ownership.open(definition.deadline_ms, definition.retention_ms)
                head, (entries, earlier) = opened.head, await read_for_replay(worker.store, ownership.name, opened)
        except Missing as error:
            log.error("The agent %r is blocked: %s", ownership.name, error)
            await ownership.block({"error": f"{error} Then resume it."}, "its log is missing from the archive")
            return
        await start.take_slot_again()
        for channel in head.joining.split("\n") if head.joining else ():
            with suppress(LimitExceeded):  # The spawn's own join has told of that.
                join = Join(channel=channel, agent=ownership.name, generation=head.generation, of_spawn=True)
                await worker.store.submit(join, FOREVER)
        # A step that never finished runs again, and asks its questions again.
        for id in _left_by_steps(entries):
            ownership.draft.close_question(id)

        runs = Runs.of(entries, earlier)
        journal = Journal(ownership.name, head, runs, ownership.draft, ownership.inbox, ownership.wake)
        try:
            if head.loose and not journal.history.length and not await check_budgets(journal, ownership):
                await asyncio.sleep(_PAUSE_ON_ITS_WAY)
                await ownership.commit("queued", disown=True)
                return
            with _instrumented(journal) if installed else nullcontext() as watch:
                run = _AgentRun(journal, ownership, definition, runs.start, deps)
                del entries, earlier, runs, opened  # The records hold all that is still needed of them.
                await run.run()
                if watch:
                    watch.ended(*run.ending)
        finally:
            journal.close()


def _left_by_steps(entries: list[Fields]) -> Iterable[str]:
    """The questions of steps that the log shows no end of."""
    asked = {each["op"]: each.get("question_id") for each in entries if "in_step" in each and "op" in each}
    return filter(None, asked.values())


def _instrumented(journal: Journal) -> Instrumented:
    """An agent whose spawner gave no headers gets them here, so that its stays on all workers have the same."""
    work = journal._work()
    if not work.headers and (headers := headers_for(work)):
        journal.head.headers = headers
        journal.draft.set_headers(headers)
    return Instrumented(work)


class _AgentRun(Driver):
    """Commits what the function does, and parks it or hands it over when it waits. `ending` is for instruments."""

    def __init__(
        self, journal: Journal, ownership: Ownership, definition: AgentDefinition, start: Fields, deps: Any
    ) -> None:
        self._ownership, self._worker = ownership, ownership.worker
        super().__init__(Host.of(journal, self._worker.relay, self._worker.clock, ownership), definition, start, deps)
        self._shown: str | None = None
        self.ending: tuple[Fields, Ending] = {}, "suspended"

    async def run(self) -> None:
        if await self.drive():
            await self._end()

    def _held_back(self) -> HeldBack:
        return "all" if self._ownership.hold else "steps" if self._worker.draining else "nothing"

    async def _wait(self) -> bool:
        if self._ownership.hold == "cancel":
            return await self._hand_over()
        pending = self._journal.pending
        return await (self._park() if not pending.steps and pending.has("receipt", "work", "rest") else self._run_on())

    async def _record_outcomes(self) -> bool:
        journal = self._journal
        if self._worker.options.force_replay and journal.has_outcomes_only():
            return await self._hand_over()
        if not await self._commit_running(self._shown if journal.pending.steps else None):
            return False
        journal.committed()
        if journal.pending.steps or self._ownership.job.allocation.held:
            return True
        return await self._ownership.reallocate() or await self._hand_over()

    async def _run_on(self) -> bool:
        """Steps are running, or the function awaits something that is not the context's, so it cannot park."""
        journal, ownership = self._journal, self._ownership
        working = journal.pending.is_working()
        if ownership.leaving and not working:
            return await self._hand_over()
        if journal.pending.steps and journal.pending.is_stalled():
            ownership.job.allocation.leave()
        if ownership.dirty or ownership.unread:
            # A step that is shown may be the very one whose outcome this records.
            return await self._commit_running(self._shown and journal.pending.waiting_on())
        if await ownership.sleep(_NOTEWORTHY):
            return True
        if (waiting_on := journal.pending.waiting_on()) != self._shown:
            return await self._commit_running(waiting_on)
        if journal.pending.needed_by_all_steps():
            return await ownership.sleep(self._linger()) or await self._wait_in_queue()
        # A step that waits for a message, a person or a time has no use for its slot. One for a call has lent it.
        waits = journal.pending.in_steps
        if not (waits["receive"] or waits["ask"] or waits["sleep"]):
            return await ownership.sleep(None)
        ownership.job.allocation.count_wait(1, foreign := waits["receive"] > 0)
        try:
            return await ownership.sleep(None)
        finally:
            ownership.job.allocation.count_wait(-1, foreign)

    async def _wait_in_queue(self) -> bool:
        """Its steps all wait for the same permits, and it comes back to a worker that has them."""
        if not (needs := self._journal.pending.needed_by_all_steps()):
            return True
        self._journal.draft.wait_in(section_for(limiter.limit.name for limiter in needs))
        self._ownership.job.needs = needs
        return await self._hand_over(self._shown)

    def _linger(self) -> float:
        earned = min(self._journal.history.length / _OPERATIONS_A_SECOND, _LONGEST_LINGER)
        return self._worker.options.linger and max(self._worker.options.linger, earned)

    async def _park(self) -> bool:
        journal, options = self._journal, self._worker.options
        if journal.holds_back and self._ownership.leaving:
            return await self._hand_over()
        if self._ownership.behind:
            return await self._commit_running(None)
        journal.check_nothing_dropped("went on to wait")
        journal.loop.refuse_shared_locks(self._definition.handler.fn)
        if journal.verdict:
            return True
        # Waiting for a call or a child is not idleness until it has lasted: most are over in a moment.
        idle_later = not journal.pending.has("receipt")
        idle = idle_later and not journal.pending.has("work")
        linger = 0 if options.force_replay and idle else self._linger()
        if journal.pending.has("resident"):
            linger = math.inf
        journal.draft.note_advance()
        self._shown = None
        return await self._ownership.park(journal.pending.waiting_on(), idle=idle, idle_later=idle_later, linger=linger)

    async def _commit_running(self, waiting_on: str | None) -> bool:
        self._shown = waiting_on
        # An agent that was parked and has no slot yet is waiting for a worker, though it is in this one's memory.
        has_slot = self._ownership.job.allocation.held or self._journal.pending.steps
        if await self._ownership.commit("running" if has_slot else "queued", waiting_on=waiting_on) != "exited":
            return True
        self.ending = {}, "interrupted"
        return False

    async def _hand_over(self, waiting_on: str | None = None) -> bool:
        # One that is waiting for a permit must not get it, and start, while this commit is under way.
        self._journal.stop_steps()
        if self._ownership.unwinding and self._ownership.hold == "cancel":
            await asyncio.wait(self._ownership.unwinding, timeout=_UNWIND)
        await self._ownership.commit("queued", waiting_on=waiting_on, disown=True)
        return False

    async def _end(self) -> None:
        journal, ownership = self._journal, self._ownership
        doing.set(journal)  # Not sooner: a cancelled timer of this task would keep the agent in memory.
        verdict, fields = journal.verdict or ("exited", {})
        if verdict == "blocked":
            cure = f"Change the code to fit the log, then resume {ownership.name!r}."
            if "record" in fields:
                cure += " Or resume it with keep=True to use that record, or with keep=False to run this as new."
            error = storable(f"{fields['error']} {cure}")
            self.ending = {"error": error}, "blocked"
            log.warning("The agent %r is blocked. %s", ownership.name, error)
            await ownership.block(fields | {"error": error}, "replay mismatch")
            return
        journal.abandon_all()
        if journal.is_cancelled:
            self.ending = {}, "interrupted"
            exit = {} if verdict == "continued" else fields or self._exit()
            journal.draft.exit(exit | {"cause": "cancelled"})
            await ownership.commit("running")
        elif verdict == "continued":
            carried = {name: self._start[name] for name in ("result_schema",) if name in self._start}
            journal.draft.append({"type": "agent.continued", **fields, **carried})
            journal.draft.note_advance()
            await self._hand_over()
        elif (exit := fields or self._exit())["cause"] == "failed" and self._blocks_on_failure():
            error = ": ".join(filter(None, (exit.get("error_type"), exit.get("error"))))
            details: Fields = {name: exit[name] for name in ("error_type", "traceback") if name in exit}
            self.ending = exit, "blocked"
            await ownership.block({"error": error, "failure": "true", **details}, "failure", recording=True)
        else:
            journal.draft.exit(exit)
            self.ending = exit, "completed" if exit["cause"] == "completed" else "failed"
            await ownership.commit("running")

    def _blocks_on_failure(self) -> bool:
        return (self._journal.head.on_failure or self._definition.on_failure) == "block"
