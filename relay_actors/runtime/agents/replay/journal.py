"""An agent's operations, from the moment its code makes them to the moment it is given their outcomes.

An outcome is staged in the draft commit, recorded, and only then delivered, one at a time and in log order. A replay
delivers the same outcomes in the same order, and nothing new begins until it has run out of them.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Collection
from itertools import islice
from typing import Literal, NamedTuple, NoReturn

from ....model.errors import InvalidInput, InvalidPayload
from ....model.events.entries import Fields
from ....model.instruments import Work, headers_in
from ....model.payloads import canonical
from ....model.results import Wait
from ....store.commands.base import StreamEntry
from ....store.heads import Head
from ....store.ids import Dependant, address_of, new_id
from ...draft import Draft
from .digests import changed_parts
from .history import COUNTED
from .inbox import Inbox
from .loop import AgentLoop
from .operation import CANCELLED, COMPANION, TIMED_OUT, Operation, Role, Step, phase_of, running_step
from .pending import Pending
from .places import Places, stem_of
from .records import Record
from .runs import Runs

_PER_COMMIT = 128
_SHOWN_ARGUMENTS = 200
_OF_ONE_RUN = ("place", "added", "begun_in")


HeldBack = Literal["nothing", "steps", "all"]
"""What may not begin for now. The operations that a running step makes always may."""


class Verdict(NamedTuple):
    """Why a run ends before its function does, and the fields of the event that will say so."""

    end: Literal["blocked", "continued", "exited"]
    fields: Fields


class Journal:
    """It does no I/O. `incoming` is fed the inbox's entries, and `wake` is called when there is something to stage.

    `run_id` is what ids derive from that must be new in each retry. A `suspect` is a new step, and the record that it
    may be under another name: nothing begins until the driver has judged it.
    """

    def __init__(
        self,
        name: str,
        head: Head,
        runs: Runs,
        draft: Draft,
        incoming: deque[StreamEntry],
        wake: Callable[[], None],
    ) -> None:
        self.name, self.head, self.draft, self.wake = name, head, draft, wake
        self.history, self.earlier = runs.history, runs.earlier
        self._has_records = bool(self.history.keys or self.earlier)  # A first run has nothing to match.
        self.run_id = f"{head.generation}.{runs.resumes}" if runs.resumes else head.generation
        self.suspect: tuple[Operation, Record] | None = None
        self.cleared: set[Record] = set()
        self.records_arguments = False
        self.generation, self.lineage = head.generation, head.lineage
        self._outer_loop = asyncio.get_running_loop()
        self.loop = AgentLoop(self._outer_loop, wake, self._start_timer, self._refuse)
        self.inbox, self.pending = Inbox(incoming, draft, wake, head), Pending()
        self.verdict: Verdict | None = None
        self.has_final = head.final is not None
        self.holds_back = self.began_steps = self.is_cancelled = False
        self.message_headers: str | None = None  # of the message that the agent took last
        self.is_chat = False
        self.next_turn: Operation | None = None  # It waits for the stop of the turn that the next message begins.
        self._live = self._closed = False
        self._delivered = -1
        self._places, self._answers = Places(), dict[str, bool]()
        self._counts: dict[str, int] = {}
        self._orphans: list[Operation] = []
        self._held: list[Operation] = []
        self._new: deque[Operation] = deque()
        self._inherited: list[tuple[int, Operation, Fields, bool]] = []
        self._arrived: deque[tuple[Operation, Fields, bool]] = deque()
        self._staged: list[tuple[Operation, Fields]] = []

    @property
    def replaying(self) -> bool:
        """What follows the last outcome has run before too, if the log shows what it went on to."""
        if self._live or self.verdict:
            return False
        return self.history.undelivered > 0 or self._delivered < self.history.settled

    def _work(self) -> Work:
        """The agent, or the step of it that is asking."""
        agent, kind, headers = self.name, self.head.kind, headers_in(self.head.headers)
        work = Work(type="agent", name=kind, id=self.generation, agent=agent, kind=kind, headers=headers)
        work.message_headers = headers_in(self.message_headers)
        if step := self.current_step():
            work.type, work.name, work.id, work.attempt = "step", step.name, step.id, step.attempt
        else:
            work.replaying = self.replaying
        return work

    # What the context calls

    def current_step(self) -> Step | None:
        step = running_step.get()
        return step if step and step.owner is self else None

    def operation(
        self, kind: str, name: str, arguments: object, role: Role, *, id: str | None = None, form: bytes = b""
    ) -> Operation:
        """A new one, to be completed and issued. `arguments` of None are not matched; `form` saves writing them."""
        step = self.current_step()
        future = self._future(step)
        is_old = self.head.format == "1"  # It counted operations over all branches.
        if arguments is None or id is not None:
            text = b""
        else:
            text = form if form and not is_old else _canonical(arguments, f"the {kind} {name!r}", is_old)
        shown = shown_arguments(text)
        if step:
            return Operation(f"{kind}.{new_id()}", kind, name, shown, role, future, step)
        ancestry = ("",) if is_old else self.loop.ancestry
        place = self._places.next(kind, stem_of(kind, name, text, id, self.head.continuation), ancestry[-1], not is_old)
        record = self._has_records and (self.history.records.at(place) or (self.earlier and self.earlier.at(place)))
        key = record.key if record else self._new_key(place.stem)
        return Operation(key, kind, name, shown, role, future, None, place, ancestry, has_id=id is not None)

    def _new_key(self, stem: str) -> str:
        """The first that no record has, so that an operation which left none gets the same on every replay."""
        while True:
            count = self._counts[stem] = self._counts.get(stem, 0) + 1
            if (key := f"{stem}.{count}") not in self.history.keys and not (self.earlier and key in self.earlier):
                return key

    def tries(self, operation: Operation) -> int:
        """How often the runs that this one retries began it."""
        return self.earlier.tries(operation.key) if self.earlier else 0

    def patched(self, id: str) -> bool:
        """It waits for nothing, so asking changes the order of no branch."""
        if step := self.current_step():
            raise RuntimeError(f"ask ctx.patched in the agent's own function: the step {step.name!r} is never replayed")
        if id not in self._answers:
            recorded, earlier = self.history.patches.pop(id, None), self.earlier
            kept = recorded or (earlier and earlier.patches.get(id))
            is_behind = self.replaying or bool(self._inherited) or (earlier and earlier.has_more_to_come)
            answer = self._answers[id] = kept.answer if kept else not is_behind
            if not recorded and not self._closed:
                entry = {"type": "operation.completed", "operation": "patched", "name": id, "op": f"patched.{id}"}
                self.draft.append(entry | {"value": "true" if answer else "false"})
        return self._answers[id]

    def companion(self, operation: Operation) -> Operation:
        """The operation that files how the call or the child that `operation` starts has ended."""
        future = self._future(operation.step)
        key = operation.key + COMPANION
        operation.companion = Operation(key, "outcome", operation.name, "", "filed", future, operation.step)
        operation.companion.ancestry = operation.ancestry
        return operation.companion

    def address(self, operation: Operation, dependant: Dependant | None = None) -> str:
        return address_of(self.name, self.generation, operation.key, dependant)

    def issue(self, operation: Operation) -> asyncio.Future[Fields]:
        """The future of its outcome. That of a closed context never ends: nothing can be recorded or started."""
        if self._closed or self.verdict:
            if operation.step:
                operation.future.cancel()
            operation.settle()
            return operation.future
        self._match(operation)
        if self._has_records and not operation.recorded and not operation.step and self._may_adopt(operation):
            self._orphans.append(operation)
        if not operation.recorded:
            self._new.append(operation)
        if operation.step:
            operation.step.operations.add(operation)
            self.wake()
        return operation.future

    def _match(self, operation: Operation) -> None:
        """Give it the record of its key, or what an earlier run kept. Otherwise it is pending."""
        record = self.history.match(operation) if self._has_records else None
        kept = self.earlier.take(operation) if self.earlier else None
        if record:
            operation.recorded, operation.begun, operation.added = True, True, record.added
            # Format 1 matched a question by its text alone, so an agent of that time may well vary the rest.
            is_checked = not (operation.has_id or record.settled or self.head.format == "1")
            if record.digests != operation.digests and is_checked:
                self._block_if_changed(record, operation)
            if record.outcome:
                operation.settle()
                return

        self.pending.add(operation)
        if not operation.on_done:
            operation.on_done = lambda future: self.abandon(operation) if future.cancelled() else None
            operation.future.add_done_callback(operation.on_done)
        if self.earlier and kept and kept.outcome and not record:
            entry = {name: value for name, value in kept.outcome.items() if name not in _OF_ONE_RUN}
            if entry["type"] == "outcome":  # It is not in the log yet.
                entry = operation.entry(
                    "completed", {name: entry[name] for name in ("value", "action") if name in entry}
                )
            self._inherit(self.earlier.turns[kept.key], operation, entry | {"kept": "true"})
        elif operation.accepts:
            self.inbox.open(operation)

    def _inherit(self, turn: int, operation: Operation, entry: Fields, public: bool = False) -> None:
        operation.recorded = True
        self._inherited.append((turn, operation, operation.mark(entry), public))

    def _may_adopt(self, operation: Operation) -> bool:
        if operation.kind == "outcome" or (self.earlier and operation.key in self.earlier):
            return False
        return bool(self.history.records.adoptable_by(operation) or (self.earlier and self.earlier.offer(operation)))

    def _adopt_one(self) -> bool:
        """Give an operation that has no record one that the replay has passed: the earliest such."""
        # A receive has done nothing for as long as it waits.
        orphans = (
            each for each in self._orphans if each in self.pending and (not each.begun or each.kind == "receive")
        )
        self._orphans = [each for each in orphans if not each.recorded and self._may_adopt(each)]
        offers = [(record, each) for each in self._orphans if (record := self._adoptable_by(each))]
        if not offers:
            return False
        record, operation = min(offers, key=lambda offer: offer[0].began)
        for each, key in ((operation, record.key), (operation.companion, record.key + COMPANION)):
            if each and self._close(each):
                each.key = key
                self._match(each)
        if operation.derive:
            operation.derive()
        return True

    def _adoptable_by(self, operation: Operation) -> Record | None:
        if record := self.history.records.adoptable_by(operation):
            may_yet_come = operation.kind == "receive" and self._added_work_is_pending(but=self._orphans)
            return record if self.history.is_passed(record) and not may_yet_come else None
        if self.earlier and not self._inherited and not self.history.has_due and not self._claimants(operation):
            record = self.earlier.offer(operation)
            # Branches that run the same line each have their own, also one that now waits for a lock.
            is_shared = record and self.earlier.has_healed and record.place.site
            return None if record and is_shared and self.loop.is_alive(record.place.branch) else record
        return None

    def _claimants(self, orphan: Operation) -> list[Operation]:
        """What the code waits for that may yet come to the earlier run's record which the orphan could adopt."""
        others = (each for each in self.pending if each.role != "filed" and (each.begun or each not in self._orphans))
        return self.earlier.claimants(orphan, others) if self.earlier else []

    def record(
        self, operation: Operation, entry: Fields, *, public: bool = False, along: Callable[[], None] | None = None
    ) -> asyncio.Future[Fields]:
        """Issue an operation whose outcome is `entry`, unless the log has one. `along` adds to the same commit."""

        def begin() -> None:
            operation.on_record = along
            self.arrive(operation, operation.mark(entry), public)

        operation.begin = begin
        future = self.issue(operation)
        if (
            self.earlier
            and operation.key in self.earlier.turns
            and operation in self.pending
            and not operation.recorded
        ):
            self._inherit(self.earlier.turns[operation.key], operation, entry, public)
        return future

    def arrive(self, operation: Operation, entry: Fields, public: bool = False) -> None:
        """Hand in the log entry that is the operation's outcome, to be recorded by the next commit."""
        self._arrived.append((operation, entry, public))
        self.wake()

    def log_start(self, operation: Operation) -> None:
        self.draft.append(operation.entry("started", {}))

    def abandon(self, operation: Operation) -> None:
        """Nothing waits for the operation any more."""
        # The last owner may have recorded the outcome that led here, and gone before it could act on it.
        is_news = self._live or self._delivered > self.history.settled
        if operation.kind == "spawn" and operation.begun:
            self.pending.set_role(operation, "filed")  # The log should still name the child.
        elif self._close(operation):
            if operation.begun and is_news and not self._closed:
                self._take_back(operation)
            operation.settle()

    def block(self, reason: str, dispute: tuple[Operation, Record] | None = None) -> None:
        """A `dispute` over whether that record is the operation's can be settled by a resume."""
        fields = {"error": reason}
        if dispute:
            operation, record = dispute
            fields |= {"record": record.key, "made": operation.place.id, "made_name": operation.name}
        self.verdict = self.verdict or Verdict("blocked", fields)

    def _refuse(self, reason: str) -> None:
        """The code has broken a rule of replay. An agent from before the rule was checked loses nothing by it."""
        if self.head.format == "1" or self.replaying:
            self.block(f"{reason[0].upper()}{reason[1:]}.")
        self.verdict = self.verdict or Verdict(
            "exited", {"cause": "failed", "error": reason, "error_type": "RuntimeError"}
        )
        self.wake()

    async def stop(self, verdict: Verdict | None = None) -> NoReturn:
        """Hold this branch until the run has ended. Like an eviction, that lets no `finally` block record anything."""
        if step := self.current_step():
            raise RuntimeError(f"only the agent's own function can end or restart it, not the step {step.name!r}")
        self.verdict = self.verdict or verdict
        while True:
            await self._future(None)

    # What the run calls

    def expect_cancel(self, raise_it: Callable[[], object]) -> None:
        """Have the cancel that is in the log, or in the inbox, take effect in its turn among the outcomes."""
        operation = Operation(CANCELLED, "cancelled", "", "", "filed", self.loop.create_future(), None)
        operation.begun = operation.recorded = True
        operation.future.add_done_callback(lambda _: raise_it())
        self.is_cancelled = self.history.match(operation) is not None
        if not self.is_cancelled:
            self.pending.add(operation)

    def deliver_next(self) -> bool:
        """Give the function one outcome. False if there is none."""
        while self._orphans and self._adopt_one():
            pass
        if not (due := self.history.next_due()):
            return False
        if self._has_records and (passed := self.history.passed_by(due)) and not self._added_work_is_pending():
            self._block_on_dropped(passed, f"went on to {due.operation}")
            return False
        self._delivered = due.position
        if self.earlier:
            self.earlier.note_delivered(due.operation)
        if not due.operation.future.done():
            due.operation.future.set_result(due.outcome)
        return True

    @property
    def has_unbegun(self) -> bool:
        return bool(self._new)

    def begin_new(self, held_back: HeldBack) -> None:
        """End the replay, and begin what the code has asked for."""
        self._live, self.holds_back, self.began_steps = True, False, False
        if self.head.cancel and not self.is_cancelled:
            held_back = "all"
        while self._held:
            self._new.appendleft(self._held.pop())
        if not self._new:
            return
        if self._inherited and self._orphans:
            return  # What is kept may yet show that their records are there.
        if self.is_chat and (self.inbox.has_stop or any(each[1].kind == "stop" for each in self._inherited)):
            return  # Neither a takeover nor a retry may start again what a person has stopped.
        if self.history.records.by_key and not all(map(self._may_begin, islice(self._new, _PER_COMMIT))):
            return
        for _ in range(len(self._new) if held_back == "all" else min(len(self._new), _PER_COMMIT)):
            if self.draft.full:
                return
            if (operation := self._new.popleft()) not in self.pending or operation.recorded:
                continue
            if operation in self._orphans and any(each.role != "rest" for each in self._claimants(operation)):
                self._held.append(operation)  # That work will end, and then show whose the record is.
                continue
            is_step = operation.role in ("step", "resident")
            if (held_back == "all" and not operation.step) or (held_back != "nothing" and is_step):
                self._held.append(operation)
                self.holds_back = True
                continue
            operation.begun, operation.added = True, self.history.first_strict() is not None
            if operation.timeout_ms is not None:
                self.draft.start_timer(operation.key, operation.timeout_ms)
            if operation.begin:
                operation.begin()
                self.began_steps |= is_step

    def _may_begin(self, operation: Operation) -> bool:
        """Some records are unmatched, so the code has changed."""
        if operation not in self.pending or operation.recorded or operation.step or operation.kind in COUNTED:
            return True
        if rival := self.history.rival_of(operation):
            self._block_if_changed(rival, operation)
            other = "" if operation.arguments else " with other arguments"
            self.block(f"The log has {rival}, but the code now makes {operation}{other}.", (operation, rival))
        elif operation.kind != "receive":
            self._check_patches(f"began {operation}")
        if operation.kind == "step" and not self.verdict and not any(self._answers.values()):
            record = self.history.step_in_place_of(operation)
            self.suspect = (operation, record) if record and record not in self.cleared else None
        return not (self.verdict or self.suspect)

    def _check_patches(self, instead: str) -> None:
        """Code that lacks the line of a true patch must be the code that followed it, and not the old."""
        for id, (answer, position) in self.history.patches.items():
            for record in self.history.unmatched() if answer else ():
                if record.position > position:
                    self.block(f"The log has {record} after the patch {id!r}, but the code {instead} without either.")

    def stage(self) -> bool:
        """Put the outcomes that have come in the draft commit. False if there is nothing to record or begin."""
        if self._inherited:
            self._stage_inherited()
            return True
        if not self.inbox.empty:
            self._stage_inbox()
        for _ in range(min(len(self._arrived), _PER_COMMIT)):
            # A step that borrowed messages goes first in its commit: an earlier outcome could cancel it after its
            # record had consumed them.
            first = self._arrived[0][0]
            if self._staged and (self.draft.full or (first.kind == "step" and first.on_record)):
                break
            self._stage(*self._arrived.popleft())
        return bool(self._staged or self._arrived or self._new)

    def committed(self) -> None:
        """Steps get their outcomes now. The function gets its own from `deliver_next`."""
        for operation, outcome in self._staged:
            if operation.step and not operation.future.done():
                operation.future.set_result(outcome)
        self._staged.clear()

    def check_nothing_dropped(self, instead: str, ending: bool = False) -> None:
        dropped = self.history.first_strict()
        if dropped and (ending or not self._added_work_is_pending()):
            if self.verdict and self.verdict.end != "blocked":
                self.verdict = None
            self._block_on_dropped(dropped, instead)
        elif self.history.patches and (ending or not self._added_work_is_pending()):
            verdict, self.verdict = (
                self.verdict,
                self.verdict if self.verdict and self.verdict.end == "blocked" else None,
            )
            self._check_patches(instead)
            self.verdict = self.verdict or verdict

    def has_outcomes_only(self) -> bool:
        """Whether the next commit records outcomes, and leaves nothing running or half handed in."""
        return bool(self._staged) and not self.pending.has("step", "resident")

    def abandon_all(self) -> None:
        """Take back every timer, question and watch, since no later replay will wait for them."""
        self._live = True
        for operation in list(self.pending):
            self.abandon(operation)

    def stop_steps(self) -> None:
        """Cancel their tasks. Nothing is recorded of them, so the next owner may run them again."""
        for operation in list(self.pending.with_role("step", "resident")):
            if operation.undo:
                operation.undo()

    def close(self) -> None:
        """Stop the steps and unwind the function, whose `finally` blocks can now record and start nothing."""
        self._closed = True
        self.stop_steps()
        self.loop.close()
        for operation in list(self.pending):
            self._close(operation)
            operation.settle()

    def _future(self, step: Step | None) -> asyncio.Future[Fields]:
        if step is None and asyncio._get_running_loop() is not self.loop:
            raise RuntimeError("an agent's context and handles work only in that agent's function and in its steps")
        if step and step.ended:
            raise RuntimeError(f"the step {step.name!r} has ended, so what it left running cannot use the context")
        return (self._outer_loop if step else self.loop).create_future()

    def _start_timer(self, delay: float) -> asyncio.Future[Fields]:
        operation = self.operation("timer", "", None, "rest")
        operation.timeout_ms, operation.wait = round(min(delay, 1e10) * 1000), Wait("timer", f"{delay:g} s")
        operation.begin = lambda: self.log_start(operation)
        return self.issue(operation)

    def _close(self, operation: Operation) -> bool:
        if operation not in self.pending:
            return False
        self.pending.remove(operation)
        self.inbox.close(operation)
        if operation.step:
            operation.step.operations.discard(operation)
        return True

    def _take_back(self, operation: Operation) -> None:
        if operation.timeout_ms is not None:
            self.draft.stop_timer(operation.key)
        if operation.undo:
            operation.undo()
        self.wake()

    def _stage_inherited(self) -> None:
        """In their old order and ahead of anything new, so that a race has the winner that it had before."""
        self._inherited.sort(key=lambda inherited: inherited[0])
        count = 0
        while count < min(len(self._inherited), _PER_COMMIT) and not self.draft.full:
            if self._inherited[count][0] != self._inherited[0][0] + count:
                break  # Those that are staged may lead the code to the one whose turn it is.
            self._stage(*self._inherited[count][1:])
            count += 1
        del self._inherited[:count]

    def _stage_inbox(self) -> None:
        for fields in self.inbox.take_outcomes():
            self._stage_from_inbox(fields)
        # A message is taken only by a `receive` that nothing ahead of it can still cancel.
        if not self._staged and (taken := self.inbox.take_message()):
            receive, message = taken
            if self.next_turn and not receive.step:  # In one commit, so that no stop falls between the two.
                self.draft.set_chat_turn(self.next_turn.key)
            self._stage(receive, receive.mark({"type": "message.received", **message}))

    def _stage_from_inbox(self, fields: Fields) -> None:
        key = fields.pop("op")
        if fields.pop("generation") != self.generation:
            return
        if (operation := self.pending.get(key)) and key == CANCELLED:
            self.is_cancelled, reason = True, {"reason": fields["error"]} if "error" in fields else {}
            self._stage(operation, {"type": "agent.cancelled", "op": key, **reason}, public=True)
        elif operation:
            if fields.get("code") == TIMED_OUT and operation.undo:
                operation.undo()
            self._stage(operation, operation.entry(phase_of(operation.kind, fields), fields))
        elif entry := self.history.file(key, fields):
            self.draft.append(entry)

    def _stage(self, operation: Operation, entry: Fields, public: bool = False) -> None:
        if not self._close(operation):
            return
        if operation.timeout_ms is not None and entry.get("code") != TIMED_OUT:
            self.draft.stop_timer(operation.key)
        if operation.kind == "step":
            self.draft.note_advance()
        if operation.on_record:
            operation.on_record()
        operation.settle()
        self.draft.append(entry, public)
        self._staged.append((operation, entry))
        if not operation.step:
            self.history.add(operation, entry)

    def _added_work_is_pending(self, but: Collection[Operation] = ()) -> bool:
        """Whether the code is held up by something that a deploy put in, and may yet reach what it has not."""
        working = self.pending.with_role("instant", "step", "receipt", "work")
        return any(each.added or not each.recorded for each in working if each not in but)

    def _block_if_changed(self, record: Record, operation: Operation) -> None:
        if changed := changed_parts(record.digests, operation.digests):
            made = operation if record.arguments and record.arguments != operation.arguments else "it otherwise"
            reason = f"The log has {record}, but the code now makes {made}. What differs: {', '.join(changed)}."
            self.block(reason, (operation, record))

    def _block_on_dropped(self, record: Record, instead: str) -> None:
        self.block(f"The log has {record}, but the code {instead} without it.")


def shown_arguments(text: bytes) -> str:
    """As much of their JSON as a log holds."""
    return text[:_SHOWN_ARGUMENTS].decode(errors="ignore") + ("…" if len(text) > _SHOWN_ARGUMENTS else "")


def _canonical(arguments: object, subject: str, format_1: bool) -> bytes:
    try:
        return canonical(arguments, format_1=format_1)
    except InvalidPayload as error:
        raise InvalidInput(
            f"the arguments of {subject} must be payloads: {error}. "
            "Reach a pool or a client through a closure or a bound method.",
            error.issues,
        ) from None
