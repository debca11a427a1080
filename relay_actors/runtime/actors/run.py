"""One worker's run of an actor: rebuild its state, then take its calls one turn at a time."""

import asyncio
import logging
from typing import Any

from msgspec.structs import replace

from ...client.queries.actors import read_snapshot, rebuild
from ...model.app.actor import Actor
from ...model.app.definitions import ActionDefinition
from ...model.errors import RelayError
from ...model.events.entries import Fields
from ...model.failures import Outcome, failure, storable
from ...store.commands.calls import Report
from ...store.commands.ownership import Commit
from ...store.store import FOREVER
from ...store.transport.shard import BATCH_COMMANDS
from ..actions import attempt_call, is_dead_letter, pause_before_retry, report_on
from ..execution.handlers import Apart
from ..ownership import OverlappingTenure
from ..worker.state import Job, Site
from .context import ActorContext

log = logging.getLogger("relay_actors")

_SNAPSHOT_EVERY = 100
# An actor whose inbox never empties lets other work have its slot this often.
_TURNS_IN_A_ROW = 64


async def run_actor(site: Site, actor: Actor[Any], deps: Any, job: Job) -> None:
    with OverlappingTenure(site, job, actor.kind) as tenure:
        head, _, snapshot = await tenure.open(None, None)
        if "actor" not in head:
            tenure.draft.exit = {
                "cause": "failed",
                "error": f"{actor.kind!r} is a stateful actor: call it, do not spawn it",
            }
            await tenure.commit("running")
            return
        try:
            state, folded = await rebuild(site.store, actor, tenure.name, snapshot, patience=FOREVER)
        except Exception as error:
            reason = storable(
                f"Its log cannot be applied: {error!r}. Mend the code, then call relay.resume({tenure.name!r})."
            )
            log.warning("The actor %r is blocked. %s", tenure.name, reason)
            tenure.append({"type": "agent.blocked", "error": reason}, public=True)
            await tenure.commit(
                "blocked", waiting_on='[{"type":"resume","subject":"its log cannot be applied"}]', disown=True
            )
            return
        await _Run(tenure, actor, deps, state, folded, head.get("poisoned")).run()


class _Run:
    """A turn does not wait for the one before it to be recorded. Commits keep their order; a lost one ends the run."""

    def __init__(
        self, tenure: OverlappingTenure, actor: Actor[Any], deps: Any, state: Any, folded: int, poisoned: str | None
    ) -> None:
        self._tenure, self._site, self._actor, self._deps = tenure, tenure.site, actor, deps
        self._state, self._unsaved, self._poisoned = state, folded, poisoned
        self._apart = Apart()
        self._flushing: set[asyncio.Task[None]] = set()
        tenure.before_commit = self._add_snapshot

    async def run(self) -> None:
        tenure, turns = self._tenure, 0
        try:
            while True:
                while tenure.inbox and not self._site.draining and await tenure.retake_seat():
                    await self._take_turn(*tenure.inbox.popleft())
                    turns += 1
                    if turns % _TURNS_IN_A_ROW == 0:
                        tenure.job.seat.leave()
                    # A suspect records each turn before the next, so that a crash is blamed on the right call.
                    if tenure.job.acquit or not tenure.job.seat.held or len(tenure.draft.turns) >= BATCH_COMMANDS:
                        await tenure.flush()
                    elif tenure.inbox and len(tenure.draft.turns) == 1:
                        self._flush_soon()
                if not await tenure.park(
                    None, True, True, 0 if self._site.options.force_replay else self._site.options.linger
                ):
                    return
        finally:
            for task in self._flushing:
                task.cancel()

    async def _take_turn(self, position: str, call: Fields) -> None:
        if call.get("type") != "call" or self._site.was_cancelled(call["call"]):
            return
        report = report_on(self._site, call["action"], call, position)
        definition = self._actor._actions.get(report.action)
        if self._poisoned:
            error = f"the call was running when its worker died, {self._poisoned} times"
            report.outcome, report.dead, self._poisoned = {"code": "crashed", "error": error}, True, None
        elif definition is None:
            report.outcome = {"code": "action_not_found", "error": f"there is no action {report.action!r}"}
        else:
            self._site.calls[report.call] = self._tenure.job
            try:
                report.outcome = await self._attempts(definition, call, report)
            finally:
                self._site.calls.pop(report.call, None)
            report.dead, report.retention = is_dead_letter(definition, report.outcome, call), definition.retention_ms
        draft = self._tenure.draft
        draft.turns.append(report)
        draft.taken.append(position)
        draft.mail_taken += 1
        draft.advanced = True

    async def _attempts(self, definition: ActionDefinition, call: Fields, report: Report) -> Outcome:
        tenure = self._tenure

        async def progress(text: str) -> None:
            tenure.draft.turns.append(replace(report, progress=text))
            # Not awaited directly: the handler's timeout would take the commit with it, and earlier turns too.
            await asyncio.wait([self._flush_soon()])

        attempt = 1
        while True:
            ctx: ActorContext[Any] = ActorContext(
                self._site, self._actor, tenure.name, self._state, call, self._deps, progress
            )
            ctx.attempt = attempt
            try:
                outcome = await self._apart.run(attempt_call(self._site, definition, ctx, call["input"], self._apart))
            finally:
                ctx._ended = True
            if "value" in outcome:
                try:
                    self._keep(ctx)
                except Exception as error:
                    outcome = failure("action_failed", error)
                    await self._start_from_log()
            if (pause := pause_before_retry(definition, outcome, attempt)) is None:
                return outcome
            await self._site.clock.sleep(pause)
            attempt += 1

    def _keep(self, turn: ActorContext[Any]) -> None:
        """The events are applied afresh, since the handler may have changed its copy in ways that no log would show."""
        for event in turn._events:
            self._state = self._actor._fold(self._state, event)
        for event in turn._events:
            self._tenure.append(event, public=True)
        self._unsaved += len(turn._events)
        for effect in turn._effects:
            self._tenure.emit(effect)

    async def _start_from_log(self) -> None:
        """An `apply` that failed may have left the state half changed, so no snapshot is made of it."""
        self._unsaved = 0
        await self._tenure.flush()
        store, name = self._site.store, self._tenure.name
        snapshot = await read_snapshot(store, name, FOREVER)
        self._state, self._unsaved = await rebuild(store, self._actor, name, snapshot, patience=FOREVER)

    def _flush_soon(self) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            self._flushing.discard(task)
            if not task.cancelled() and task.exception():
                self._tenure.job.interrupt()

        task = asyncio.create_task(self._tenure.flush())
        self._flushing.add(task)
        task.add_done_callback(ended)
        return task

    def _add_snapshot(self, commit: Commit) -> None:
        if self._unsaved >= (1 if commit.disown else _SNAPSHOT_EVERY):
            self._unsaved = 0
            try:
                commit.snapshot = str(self._actor.version), self._actor._state.encode(self._state).decode()
            except RelayError as error:
                log.warning("The actor %r has no snapshot, so it wakes slowly: %s", self._tenure.name, error)
