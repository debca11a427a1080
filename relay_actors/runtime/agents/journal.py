"""An agent's operations, from the moment its code makes them to the moment it is given their outcomes.

An outcome is staged in the draft commit, recorded, and only then delivered, one at a time and in log order. A replay
delivers the same outcomes in the same order, and nothing new begins until it has run out of them.
"""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Iterator
from hashlib import blake2b
from itertools import chain, islice
from typing import Literal, NamedTuple, NoReturn, get_args

import msgspec

from ...model.entries import Fields, order_of
from ...model.errors import InvalidInput, InvalidPayload
from ...model.outcomes import Wait
from ...model.payloads import canonical
from ...store import keys
from ..tenure import Tenure
from .history import History, Record
from .loop import AgentLoop
from .mailbox import Mailbox
from .operation import COMPANION, TIMED_OUT, Operation, Role, Step, running_step

_PER_COMMIT = 128
_SHOWN_ARGUMENTS = 200
_SHOWN_WAITS = 16
_ACTIVE: tuple[Role, ...] = ("step", "work", "rest", "receipt")


class Verdict(NamedTuple):
    """Why a run ends before its function does, and the fields of the event that will say so."""

    end: Literal["blocked", "continued", "exited"]
    fields: Fields


class Journal:
    def __init__(self, tenure: Tenure, head: Fields, history: History, kept: dict[str, Fields]) -> None:
        self.tenure, self.history, self._kept = tenure, history, kept
        self.generation, self.lineage, self._lap = head["generation"], head["lineage"], head.get("lap", "0")
        self.loop = AgentLoop(tenure.site.store.loop, tenure.stir, self._start_timer)
        self.mailbox = Mailbox()
        self.verdict: Verdict | None = None
        self.closed = False
        self.has_final = "final" in head
        self.length = history.length
        self._live = False
        self._counts: Counter[str] = Counter()
        self._open: dict[str, Operation] = {}
        self._by_role: dict[Role, dict[str, Operation]] = {role: {} for role in get_args(Role)}
        self._new: deque[Operation] = deque()
        self._held_back: list[Operation] = []
        self._from_inbox: deque[tuple[str, Fields]] = deque()
        self._arrived: deque[tuple[Operation, Fields, bool]] = deque()
        self._staged: list[tuple[Operation, Fields]] = []
        self._recorded: deque[tuple[Operation, Fields]] = deque()

    @property
    def replaying(self) -> bool:
        return not self._live and self.history.undelivered > 0

    # What the context calls

    def current_step(self) -> Step | None:
        step = running_step.get()
        return step if step and step.owner is self else None

    def operation(self, kind: str, name: str, arguments: object, role: Role, *, id: str | None = None) -> Operation:
        """A new operation, to be completed and then issued. `arguments` of None are not matched."""
        step, text = self.current_step(), b""
        if arguments is not None and id is None:
            try:
                text = canonical(arguments)
            except InvalidPayload as error:
                raise InvalidInput(
                    f"the arguments of the {kind} {name!r} must be payloads: {error}. "
                    "Reach a pool or a client through a closure or a bound method.",
                    error.issues,
                ) from None
        if step:
            key = f"{kind}.{keys.new_id()}"
        else:
            matched_by = f"{self._lap}\0{name}\0".encode() + text if id is None else f"{self._lap}\0\0{id}".encode()
            stem = f"{kind}.{blake2b(matched_by, digest_size=8).hexdigest()}"
            self._counts[stem] += 1
            key = f"{stem}.{self._counts[stem]}"
        return Operation(
            key, kind, name, text[:_SHOWN_ARGUMENTS].decode(errors="ignore"), role, self._future(step), step
        )

    def companion(self, operation: Operation) -> Operation:
        """The operation that files how the call or the child that `operation` starts has ended."""
        future = self._future(operation.step)
        return Operation(operation.key + COMPANION, "outcome", operation.name, "", "filed", future, operation.step)

    def address(self, operation: Operation) -> str:
        return f"{self.tenure.name}\t{self.generation}\t{operation.key}"

    def issue(self, operation: Operation) -> asyncio.Future[Fields]:
        """The future of its outcome. That of a closed context never ends: nothing can be recorded or started."""
        if self.closed or self.verdict:
            if operation.step:
                operation.future.cancel()
            return operation.future
        record = None if operation.step else self.history.match(operation)
        if record:
            operation.recorded, operation.begun, operation.added = True, True, record.added
        if record and record.outcome and not self._live:
            self.history.make_due(record, operation, record.outcome)
            return operation.future

        self._open[operation.key] = self._by_role[operation.role][operation.key] = operation
        operation.future.add_done_callback(lambda future: self.abandon(operation) if future.cancelled() else None)
        if earlier := (record.outcome if record else self._kept.pop(operation.key, None)):
            operation.recorded = True
            self.arrive(operation, earlier)
            return operation.future
        if operation.accepts:
            self.mailbox.open(operation)
        if not record:
            self._new.append(operation)
        if operation.step:
            operation.step.operations.add(operation)
            self.tenure.stir()
        return operation.future

    def record(
        self, operation: Operation, entry: Fields, *, public: bool = False, along: Callable[[], None] | None = None
    ) -> asyncio.Future[Fields]:
        """Issue an operation whose outcome is `entry`, unless the log has one. `along` adds to the same commit."""

        def begin() -> None:
            operation.on_record = along
            self.arrive(operation, operation.mark(entry), public)

        operation.begin = begin
        return self.issue(operation)

    def set_role(self, operation: Operation, role: Role) -> None:
        if self._by_role[operation.role].pop(operation.key, None):
            self._by_role[role][operation.key] = operation
        operation.role = role

    def arrive(self, operation: Operation, entry: Fields, public: bool = False) -> None:
        """Hand in the log entry that is the operation's outcome, to be recorded by the next commit."""
        self._arrived.append((operation, entry, public))
        self.tenure.stir()

    def log_start(self, operation: Operation) -> None:
        self.tenure.append(operation.entry("started", {}))

    def abandon(self, operation: Operation) -> None:
        """Nothing waits for the operation any more."""
        if operation.kind == "spawn" and operation.begun:
            self.set_role(operation, "filed")  # The log should still name the child.
        elif self._close(operation) and operation.begun and not self.closed and not self.replaying:
            self._take_back(operation)
            self.tenure.stir()

    def block(self, reason: str) -> None:
        self.verdict = self.verdict or Verdict("blocked", {"error": reason})

    async def stop(self, verdict: Verdict | None = None) -> NoReturn:
        """Hold this branch until the run has ended. Like an eviction, that lets no `finally` block record anything."""
        if step := self.current_step():
            raise RuntimeError(f"only the agent's own function can end or restart it, not the step {step.name!r}")
        self.verdict = self.verdict or verdict
        while True:
            await self.loop.create_future()

    # What the run calls

    def deliver_next(self) -> bool:
        """Give the function one outcome. False if there is none."""
        if not self._live and (due := self.history.next_due()):
            position, operation, outcome = due
            passed = self.history.first_strict()
            if passed and passed.position < position and not operation.added and not self._added_work_is_open():
                self._block_on_dropped(passed, f"went on to {operation}")
                return False
        elif self._recorded:
            operation, outcome = self._recorded.popleft()
        else:
            return False
        if not operation.future.done():
            operation.future.set_result(outcome)
        return True

    def begin_new(self, steps: bool) -> None:
        """End the replay, and begin what the code has asked for. Without `steps`, those are left to the next owner."""
        self._live = self._live or bool(self._open)
        for _ in range(min(len(self._new), _PER_COMMIT)):
            operation = self._new.popleft()
            if operation.key not in self._open:
                continue
            if not operation.step and (rival := self.history.rival_of(operation)):
                self.block(f"The log has {rival}, but the code now makes {operation}.")
                return
            if operation.role == "step" and not steps:
                self._close(operation)
                self._held_back.append(operation)
                continue
            operation.begun, operation.added = True, self.history.first_strict() is not None
            if operation.timeout_ms is not None:
                self.tenure.draft.timers[operation.key] = operation.timeout_ms
            if operation.begin:
                operation.begin()

    def stage(self) -> bool:
        """Put the outcomes that have come in the draft commit. False if there are none."""
        self._sort_inbox()
        match = self.mailbox.match()
        # A message is taken only by a `receive` that nothing ahead of it can still cancel.
        if match and not (self._from_inbox and order_of(self._from_inbox[0][0]) < order_of(match[1])):
            self._stage_message(*match)
            match = None
        while self._from_inbox and not (match and order_of(self._from_inbox[0][0]) > order_of(match[1])):
            self._stage_from_inbox(*self._from_inbox.popleft())
        for _ in range(min(len(self._arrived), _PER_COMMIT)):
            self._stage(*self._arrived.popleft())
        return bool(self._staged or match or self._arrived or self._new)

    def committed(self) -> None:
        for operation, outcome in self._staged:
            if not operation.step:
                self._recorded.append((operation, outcome))
            elif not operation.future.done():
                operation.future.set_result(outcome)
            elif "position" in outcome:
                self.give_back(operation.step, outcome["position"])
        self.length += len(self._staged)
        self._staged.clear()

    def give_back(self, step: Step, position: str | None = None) -> None:
        """Return to the inbox one message that a step took, or all."""
        self.mailbox.put_back(letter for letter in step.taken if position in (None, letter[0]))
        step.taken = [letter for letter in step.taken if position not in (None, letter[0])]
        self.tenure.stir()

    def check_nothing_dropped(self, instead: str, ending: bool = False) -> None:
        dropped = self.history.first_strict()
        if dropped and (ending or not self._added_work_is_open()):
            if self.verdict and self.verdict.end != "blocked":
                self.verdict = None
            self._block_on_dropped(dropped, instead)

    def has_outcomes_only(self) -> bool:
        """Whether the next commit records outcomes, and leaves nothing running or half handed in."""
        return bool(self._staged) and not self.has_open("step")

    def open_with(self, *roles: Role) -> Iterator[Operation]:
        return chain.from_iterable(self._by_role[role].values() for role in roles)

    def has_open(self, *roles: Role) -> bool:
        return any(self._by_role[role] for role in roles)

    @property
    def holds_steps_back(self) -> bool:
        return bool(self._held_back)

    def waiting_on(self) -> str | None:
        waits: list[Wait] = [each.wait for each in islice(self.open_with(*_ACTIVE), _SHOWN_WAITS) if each.wait]
        return msgspec.json.encode(waits).decode() if waits else None

    def abandon_all(self) -> None:
        """Take back every timer, question and watch, since no later replay will wait for them."""
        self._live = True
        for operation in list(self._open.values()):
            self.abandon(operation)

    def close(self) -> None:
        """Stop the steps and unwind the function, whose `finally` blocks can now record and start nothing."""
        self.closed = True
        for operation in list(self.open_with("step")):
            if operation.undo:
                operation.undo()
        self.loop.cancel_all()

    def _future(self, step: Step | None) -> asyncio.Future[Fields]:
        if step is None and asyncio._get_running_loop() is not self.loop:
            raise RuntimeError("an agent's context and handles work only in that agent's function and in its steps")
        if step and step.ended:
            raise RuntimeError(f"the step {step.name!r} has ended, so what it left running cannot use the context")
        return (self.tenure.site.store.loop if step else self.loop).create_future()

    def _start_timer(self, delay: float) -> asyncio.Future[Fields]:
        operation = self.operation("timer", "", None, "rest")
        operation.timeout_ms, operation.wait = round(min(delay, 1e10) * 1000), Wait("timer", f"{delay:g} s")
        operation.begin = lambda: self.log_start(operation)
        return self.issue(operation)

    def _close(self, operation: Operation) -> bool:
        if self._open.pop(operation.key, None) is None:
            return False
        del self._by_role[operation.role][operation.key]
        self.mailbox.close(operation)
        if operation.step:
            operation.step.operations.discard(operation)
        return True

    def _take_back(self, operation: Operation) -> None:
        if operation.timeout_ms is not None:
            self.tenure.draft.stopped.append(operation.key)
        if operation.undo:
            operation.undo()

    def _sort_inbox(self) -> None:
        while self.tenure.inbox:
            position, fields = self.tenure.inbox.popleft()
            if fields.get("type") == "message":
                self.mailbox.add(position, fields)
            elif fields.get("type") == "outcome":
                self._from_inbox.append((position, fields))

    def _stage_message(self, receive: Operation, position: str) -> None:
        message = self.mailbox.take(position)
        if receive.step:
            receive.step.taken.append((position, message))
        else:
            self.consume([position])
        self._stage(receive, receive.mark(message | {"type": "message.received"}), False)
        if receive.step:
            self._staged[-1] = receive, message | {"position": position}

    def consume(self, messages: list[str]) -> None:
        """Take messages out of the inbox in the next commit."""
        self.tenure.draft.taken += messages
        self.tenure.draft.mail_taken += len(messages)

    def _stage_from_inbox(self, position: str, fields: Fields) -> None:
        self.tenure.draft.taken.append(position)
        del fields["type"]
        key = fields.pop("op")
        if fields.pop("generation") != self.generation:
            return
        if operation := self._open.get(key):
            timed_out = fields.get("code") == TIMED_OUT
            if timed_out and operation.undo:
                operation.undo()
            succeeded = "value" in fields or (timed_out and operation.kind in ("sleep", "timer"))
            self._stage(operation, operation.entry("completed" if succeeded else "failed", fields), False)
        elif entry := self.history.file(key, fields):
            self.tenure.append(entry)

    def _stage(self, operation: Operation, entry: Fields, public: bool) -> None:
        if self._close(operation):
            if operation.timeout_ms is not None and entry.get("code") != TIMED_OUT:
                self.tenure.draft.stopped.append(operation.key)
            if operation.on_record:
                operation.on_record()
            self.tenure.append(entry, public)
            self.tenure.draft.advanced |= operation.kind == "step"
            self._staged.append((operation, entry))

    def _added_work_is_open(self) -> bool:
        """Whether the code is held up by something that a deploy put in, and may yet reach what it has not."""
        return any(each.added or not each.recorded for each in self.open_with("instant", "step", "receipt", "work"))

    def _block_on_dropped(self, record: Record, instead: str) -> None:
        self.block(f"The log has {record}, but the code {instead} without it.")
