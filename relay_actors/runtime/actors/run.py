"""One worker's run of an actor: rebuild its state, then take its calls one turn at a time."""

import asyncio
import logging
from functools import partial
from typing import Any

from ...client.queries.actors import rebuild
from ...client.scope import Scope
from ...model.app.actor import Actor
from ...model.app.definitions import ActionDefinition
from ...model.events.entries import Fields
from ...model.failures import Outcome, failure, storable
from ...model.results import Caller
from ...store.archive.archive import NoArchive
from ...store.archive.rows import Missing
from ...store.commands.agents import ReadSnapshot
from ...store.commands.calls import Report
from ...store.commands.messaging import Send
from ...store.commands.ownership import Commit
from ...store.heads import Snapshot
from ...store.store import FOREVER
from ...store.transport.shard import BATCH_COMMANDS
from ..actions import attempt_call, is_dead_letter
from ..dispatch.cold_start import ColdStart
from ..dispatch.job import Job
from ..execution.handlers import TaskPerHandler
from ..execution.retries import with_retries
from ..ownership import OverlappingOwnership
from ..worker.state import WorkerState
from .context import ActorContext
from .copies import WorkingCopy

log = logging.getLogger("relay_actors")

_SNAPSHOT_EVERY = 100
# An actor whose inbox never empties lets other work have its slot this often.
_TURNS_IN_A_ROW = 64


async def run_actor(worker: WorkerState, actor: Actor[Any], deps: Any, job: Job) -> None:
    with OverlappingOwnership(worker, job, actor.kind) as ownership:
        with ColdStart(worker, job):  # Its first turn takes a slot again.
            opened = await ownership.open()
        if not opened.head.actor:
            error = f"{actor.kind!r} is a stateful actor: call it, do not spawn it"
            ownership.draft.exit({"cause": "failed", "error": error})
            await ownership.commit("running")
            return
        try:
            with ColdStart(worker, job):
                state, folded = await rebuild(worker.store, actor, ownership.name, opened.snapshot, timeout=FOREVER)
        except NoArchive:
            raise
        except Missing as error:
            log.error("The actor %r is blocked: %s", ownership.name, error)
            await ownership.block({"error": f"{error} Then resume it."}, "its log is missing from the archive")
            return
        except Exception as error:
            reason = storable(f"Its log cannot be applied: {error!r}. Mend the code, then resume {ownership.name!r}.")
            log.warning("The actor %r is blocked. %s", ownership.name, reason)
            await ownership.block({"error": reason}, "its log cannot be applied")
            return
        await _ActorRun(ownership, actor, deps, state, folded, opened.head.poisoned).run()


class _ActorRun:
    """A turn does not wait for the one before it to be recorded. Commits keep their order; a lost one ends the run."""

    def __init__(
        self,
        ownership: OverlappingOwnership,
        actor: Actor[Any],
        deps: Any,
        state: Any,
        folded: int,
        poisoned: str | None,
    ) -> None:
        self._ownership, self._worker, self._actor, self._deps = ownership, ownership.worker, actor, deps
        self._state, self._unsaved, self._poisoned = state, folded, poisoned
        self._spare: WorkingCopy | None = None
        self._tasks = TaskPerHandler()
        self._scope = Scope(Caller(ownership.name, "agent", actor.kind))
        self._flushing: set[asyncio.Task[None]] = set()
        ownership.before_commit = self._add_snapshot

    async def run(self) -> None:
        ownership, options, turns = self._ownership, self._worker.options, 0
        try:
            while True:
                while ownership.inbox and not self._worker.draining and await ownership.reallocate():
                    await self._take_turn(*ownership.inbox.popleft())
                    turns += 1
                    if turns % _TURNS_IN_A_ROW == 0:
                        ownership.job.allocation.leave()
                    # A suspect records each turn before the next, so that a crash is blamed on the right call.
                    if (
                        ownership.job.end_isolation
                        or not ownership.job.allocation.held
                        or ownership.draft.turns >= BATCH_COMMANDS
                        or ownership.draft.full
                    ):
                        await ownership.flush()
                    elif ownership.inbox and ownership.draft.turns == 1:
                        self._flush_soon()
                if not await ownership.park(
                    idle=True, idle_later=True, linger=0 if options.force_replay else options.linger
                ):
                    return
        finally:
            for task in self._flushing:
                task.cancel()

    async def _take_turn(self, position: str, call: Fields) -> None:
        if call.get("type") != "call" or call["call"] in self._ownership.cancelled:
            return
        report = Report.on(call["action"], position, call, self._worker.id)
        definition = self._actor._actions.get(report.action)
        if self._poisoned:
            error = f"the call was running when its worker died, {self._poisoned} times"
            report.outcome, report.dead, self._poisoned = {"code": "crashed", "error": error}, True, None
        elif definition is None:
            report.outcome = {"code": "action_not_found", "error": f"there is no action {report.action!r}"}
        else:
            self._worker.calls[report.call] = self._ownership.job
            try:
                report.outcome = await with_retries(
                    self._worker.clock, definition.retries, partial(self._try_once, definition, report)
                )
            finally:
                self._worker.calls.pop(report.call, None)
            report.dead, report.retention = is_dead_letter(definition, report.outcome, report), definition.retention_ms
        draft = self._ownership.draft
        draft.report(report)
        draft.consume(position, is_mail=True)
        draft.note_advance()

    async def _try_once(self, definition: ActionDefinition, call: Report, attempt: int) -> Outcome:
        async def progress(text: str) -> None:
            self._ownership.draft.report(call.of_progress(text))
            # Not awaited directly: the handler's timeout would take the commit with it, and earlier turns too.
            await asyncio.wait([self._flush_soon()])

        worker, name = self._worker, self._ownership.name
        copy, self._spare = self._spare or WorkingCopy(self._state), None
        ctx: ActorContext[Any] = ActorContext(worker, self._actor, name, copy, call, self._deps, progress)
        ctx.attempt = attempt
        if worker.must_check(shard := self._ownership.job.shard):
            await worker.check_before_start(shard)
        try:
            outcome = await self._tasks.run(attempt_call(worker, definition, ctx, call.input, self._tasks))
        finally:
            ctx._ended = True
        if "value" in outcome:
            try:
                self._keep(ctx)
                if copy.is_reusable:
                    # A task that outlives the turn must not reach the next turn's copy.
                    self._spare, ctx._copy = copy, WorkingCopy(self._state)
            except Exception as error:
                outcome = failure("action_failed", error)
                await self._start_from_log()
        return outcome

    def _keep(self, turn: ActorContext[Any]) -> None:
        """The events are applied afresh, since the handler may have changed its copy in ways that no log would show."""
        for event in turn._events:
            self._state = self._actor._fold(self._state, event)
        for event in turn._events:
            self._ownership.draft.append(event, public=True)
        self._unsaved += len(turn._events)
        for effect in turn._effects:
            self._ownership.draft.emit(self._scope.in_order(effect) if isinstance(effect, Send) else effect)

    async def _start_from_log(self) -> None:
        """An `apply` that failed may have left the state half changed, so no snapshot is made of it."""
        self._unsaved = 0
        await self._ownership.flush()
        store, name = self._worker.store, self._ownership.name
        snapshot = await store.submit(ReadSnapshot(agent=name), FOREVER)
        self._state, self._unsaved = await rebuild(store, self._actor, name, snapshot, timeout=FOREVER)

    def _flush_soon(self) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            self._flushing.discard(task)
            if not task.cancelled() and task.exception():
                self._ownership.job.interrupt()

        task = asyncio.create_task(self._ownership.flush())
        self._flushing.add(task)
        task.add_done_callback(ended)
        return task

    def _add_snapshot(self, commit: Commit) -> None:
        if self._unsaved >= (1 if commit.disown else _SNAPSHOT_EVERY):
            self._unsaved = 0
            try:
                commit.snapshot = Snapshot(self._actor._snapshot_version, self._actor._snapshot_of(self._state))
            except Exception as error:  # Whatever the state's own code raises, a cache must not stop the actor.
                log.warning("The actor %r has no snapshot, so it wakes slowly: %s", self._ownership.name, error)
