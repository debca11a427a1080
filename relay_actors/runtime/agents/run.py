"""One worker's run of an agent: replay its log, then go on until it parks for good, exits or is handed over."""

import asyncio
import logging
from contextlib import nullcontext
from typing import Any

from ...client.requests import headers_for
from ...model.app.definitions import AgentDefinition
from ...model.errors import InvalidInput, RelayError
from ...model.events.entries import Fields
from ...model.failures import failure, storable, summary
from ...model.instruments import Ending, doing, installed
from ...model.settings import read_payload
from ...store import keys
from ...store.commands.base import pairs
from ...store.commands.reads import PAGE
from ...store.store import FOREVER, read_stream
from ..execution.instruments import Watch
from ..ownership import Tenure
from ..worker.state import Job, Site
from .context import AgentContext
from .replay.carry_over import kept_by_retry
from .replay.history import History
from .replay.journal import Journal
from .results import ResultWriter

log = logging.getLogger("relay_actors")

# A step that takes longer than this is worth a commit of its own, so that `status()` can name it.
_NOTEWORTHY = 0.25
# The longer a replay would take, the longer an agent stays in memory: a second for every so many operations.
_OPERATIONS_A_SECOND = 100
_LONGEST_LINGER = 60.0


async def run_agent(site: Site, definition: AgentDefinition, deps: Any, job: Job) -> None:
    with Tenure(site, job, definition.kind) as tenure:
        head, page, _ = await tenure.open(definition.deadline_ms, definition.retention_ms)
        entries = [pairs(flat) for _, flat in page]
        if len(page) == PAGE:
            entries += await _read_log(tenure, "(" + page[-1][0], "+")
        kept = (
            kept_by_retry(await _read_log(tenure, head["kept_from"], "(" + head["start"]))
            if "kept_from" in head
            else {}
        )
        # A step that never finished runs again, and asks its questions again.
        unfinished = {each.get("question_id") for each in entries if "in_step" in each} if "questions" in head else ()
        tenure.draft.closed += [id for id in head.get("questions", "").split() if id in unfinished]

        journal = Journal(tenure, head, History(entries), kept)
        try:
            with _watch(journal) if installed else nullcontext() as watch:
                run = Run(journal, definition, entries[0], head.get("parent"), deps)
                await run.run()
                if watch:
                    watch.ended(*run.ending)
        finally:
            journal.close()


def _watch(journal: Journal) -> Watch:
    """An agent whose spawner gave no headers gets them here, so that its stays on all workers have the same."""
    work = journal._work()
    if not work.headers and (headers := headers_for(work)):
        journal.head["headers"] = journal.tenure.draft.headers = headers
    return Watch(work)


async def _read_log(tenure: Tenure, start: str, stop: str) -> list[Fields]:
    return [fields async for _, fields in read_stream(tenure.job.shard, keys.log(tenure.name), start, stop, FOREVER)]


class Run:
    """`advance`, `function` and `exit` also serve a replay that commits nothing: see simulation/rehearsal.py."""

    def __init__(
        self, journal: Journal, definition: AgentDefinition, start: Fields, parent: str | None, deps: Any
    ) -> None:
        self._journal, self._tenure, self._site = journal, journal.tenure, journal.tenure.site
        self._definition, self._start = definition, start
        self._results = ResultWriter(self._site.settings, definition, start.get("result_schema"))
        self._shown: str | None = None
        self.ending: tuple[Fields, Ending] = {}, "suspended"
        ctx: AgentContext[Any] = AgentContext(journal, definition, self._results, parent, deps)
        self.function = journal.loop.create_task(self._call_function(ctx))

    async def run(self) -> None:
        journal, going_on = self._journal, True
        while going_on:
            if not self.advance():
                await asyncio.sleep(0)  # A long replay must not hold up the rest of the worker.
                continue
            if not journal.verdict and not self.function.done():
                journal.begin_new(steps=not self._site.draining)
            if journal.verdict or self.function.done():
                await self._end()
                return
            if journal.stage():
                going_on = await self._record_outcomes()
            elif journal.pending.steps or not journal.pending.has("receipt", "work", "rest"):
                going_on = await self._wait_running()
            else:
                going_on = await self._park()

    async def _call_function(self, ctx: AgentContext[Any]) -> Any:
        doing.set(self._journal)
        handler = self._definition.handler
        try:
            input = read_payload(self._definition.input, self._start["input"], self._definition.kind, InvalidInput)
        except InvalidInput as error:
            if self._journal.history.length or self._journal.history.settled >= 0:
                self._journal.block(f"The log has an input that no longer fits the agent's type: {error}.")
            raise
        return await (handler.fn(ctx, input) if handler.takes_input else handler.fn(ctx))

    def advance(self) -> bool:
        """Give the function its outcomes one at a time, letting every branch run until it blocks after each.

        False if it stopped early, to let the worker's loop turn.
        """
        journal = self._journal
        for _ in range(PAGE):
            if not journal.loop.run_ready():
                break
            if journal.verdict or self.function.done() or not journal.deliver_next():
                return True
        return False

    async def _record_outcomes(self) -> bool:
        journal = self._journal
        if self._site.options.force_replay and journal.has_outcomes_only():
            return await self._hand_over()
        if not await self._commit_running(self._shown if journal.pending.steps else None):
            return False
        journal.committed()
        if journal.pending.steps or self._tenure.job.seat.held:
            return True
        return await self._tenure.retake_seat() or await self._hand_over()

    async def _wait_running(self) -> bool:
        """Steps are running, or the function awaits something that is not the context's, so it cannot park."""
        journal, tenure = self._journal, self._tenure
        working = journal.pending.is_working()
        if self._site.draining and not working:
            return await self._hand_over()
        if journal.pending.steps and not working:
            tenure.job.seat.leave_slot()
        if tenure.dirty or tenure.unread:
            return await self._commit_running(self._shown)
        if await tenure.rest(_NOTEWORTHY):
            return True
        if (waiting_on := journal.pending.waiting_on()) != self._shown:
            return await self._commit_running(waiting_on)
        return await tenure.rest(None)

    async def _park(self) -> bool:
        journal, options = self._journal, self._site.options
        if journal.holds_steps_back:
            return await self._hand_over()
        if self._tenure.behind:
            return await self._commit_running(None)
        journal.check_nothing_dropped("went on to wait")
        if journal.verdict:
            return True
        # Waiting for a call or a child is not idleness until it has lasted: most are over in a moment.
        idle_later = not journal.pending.has("receipt")
        idle = idle_later and not journal.pending.has("work")
        earned = min(journal.history.length / _OPERATIONS_A_SECOND, _LONGEST_LINGER)
        linger = options.linger and max(options.linger, earned)
        self._tenure.draft.advanced = True
        self._shown = None
        return await self._tenure.park(
            journal.pending.waiting_on(), idle, idle_later, 0 if options.force_replay and idle else linger
        )

    async def _commit_running(self, waiting_on: str | None) -> bool:
        self._shown = waiting_on
        # An agent that was parked and has no seat yet is waiting for a worker, though it is in this one's memory.
        seated = self._tenure.job.seat.held or self._journal.pending.steps
        if await self._tenure.commit("running" if seated else "queued", waiting_on=waiting_on) != "exited":
            return True
        self.ending = {}, "interrupted"
        return False

    async def _hand_over(self) -> bool:
        await self._tenure.commit("queued", disown=True)
        return False

    async def _end(self) -> None:
        journal, tenure = self._journal, self._tenure
        doing.set(journal)  # Not sooner: a cancelled timer of this task would keep the agent in memory.
        journal.check_nothing_dropped("came to its end", ending=True)
        verdict, fields = journal.verdict or ("exited", {})
        if verdict == "blocked":
            error = storable(
                f"{fields['error']} Change the code to fit the log, then call relay.resume({tenure.name!r})."
            )
            self.ending = {"error": error}, "blocked"
            log.warning("The agent %r is blocked. %s", tenure.name, error)
            # Code that does not fit the log must leave no trace, such as a question withdrawn.
            tenure.discard_draft()
            tenure.append({"type": "agent.blocked", "error": error}, public=True)
            await tenure.commit("blocked", waiting_on='[{"type":"resume","subject":"replay mismatch"}]', disown=True)
            return
        journal.abandon_all()
        if verdict == "continued":
            carried = {name: self._start[name] for name in ("result_schema",) if name in self._start}
            tenure.append({"type": "agent.continued", **fields, **carried})
            tenure.draft.advanced = True
            await self._hand_over()
        else:
            exit = tenure.draft.exit = fields or self.exit()
            self.ending = exit, "completed" if exit["cause"] == "completed" else "failed"
            await tenure.commit("running")

    def exit(self) -> dict[str, str]:
        try:
            returned = self.function.result()
            if not self._journal.has_final and self._results.is_result(returned):
                self._tenure.append(self._results.entry(returned, True, None), public=True)
        except BaseException as error:  # It comes from the function's task, not from this one.
            outcome = failure("", error)
            del outcome["code"]
            log.warning(
                "The agent %r failed: %s",
                self._tenure.name,
                summary(outcome),
                exc_info=not isinstance(error, RelayError),
            )
            return {"cause": "failed", **outcome}
        return {"cause": "completed"}
