"""One run: a turn of an agent, from its start or from where the client left it, to its end or to a question."""

from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from ag_ui import core
from ag_ui.core import BaseEvent
from msgspec import UNSET

from relay_actors import InvalidInput, Relay

from ..chatting import json_text
from ..narration import updates
from ..narration.reading import Position
from ..narration.turns import ChatTurn, Prompt, take_turn
from .behaviors import ToolBehavior
from .interrupts import InterruptFinder, InterruptId, answer
from .messages import Messages
from .translator import AgUiTranslator

Frames = AsyncGenerator[tuple[BaseEvent, Position | None]]


async def start_run(
    relay: Relay, kind: str, input: core.RunAgentInput, behaviors: Mapping[str, ToolBehavior], last_id: str | None
) -> Frames:
    """Raises if the run cannot start. Events that only open or close it have no position: a rejoin has its own."""
    name, messages = f"{kind}:{input.thread_id}", Messages(input.messages)
    stopped = InterruptId.parse(input.resume[0].interrupt_id) if input.resume else None
    place = last_id or (stopped.event if stopped else None)
    after = None if place is None else await Position.find(await relay.attach(name), place)
    if stopped:
        turn = ChatTurn(await relay.attach(name, kind), stopped.turn)
    else:
        turn = await take_turn(relay, kind, name, _prompt(input), rejoining=after is not None or messages.ahead)
    run = _AgUiRun(input, turn, AgUiTranslator(messages, behaviors), after, resets=messages.ahead and not last_id)
    if input.resume and not await answer(relay, input.resume):
        return run.cancelled()
    return run.frames(InterruptFinder(relay, turn))


def _prompt(input: core.RunAgentInput) -> Prompt:
    """The agent has its own history, so only the last message of the user's is news."""
    props = input.forwarded_props
    given = json_text(props["input"]) if isinstance(props, dict) and "input" in props else UNSET
    last = next((each for each in reversed(input.messages) if isinstance(each, core.UserMessage)), None)
    if last is None:
        return Prompt(input=given)
    if isinstance(last.content, str):
        return Prompt(last.content, last.id, given)
    texts = [part.text for part in last.content if isinstance(part, core.TextPart)]
    if len(texts) < len(last.content):
        raise InvalidInput("a user's message may have only text parts; put anything else in forwardedProps.input")
    return Prompt("\n".join(texts), last.id, given)


class _AgUiRun:
    """The frames of one run.

    Up to `after`, it translates in silence. With `resets`, a snapshot undoes what the client has beyond that.
    """

    def __init__(
        self,
        input: core.RunAgentInput,
        turn: ChatTurn,
        translator: AgUiTranslator,
        after: Position | None,
        resets: bool,
    ) -> None:
        self._ids: dict[str, Any] = {"thread_id": input.thread_id, "run_id": input.run_id}
        self._started = core.RunStartedEvent(
            **self._ids, parent_run_id=input.parent_run_id, protocol_version=core.PROTOCOL_VERSION
        )
        self._turn, self._translator, self._after, self._resets = turn, translator, after, resets
        self._in_turn = False
        self._last: list[BaseEvent] = []

    async def cancelled(self) -> Frames:
        yield self._started, None
        yield core.RunFinishedEvent(**self._ids, outcome=core.RunFinishedCancelledOutcome()), None

    async def frames(self, finder: InterruptFinder) -> Frames:
        yield self._started, None
        for each in () if self._after else self._rejoin():
            yield each, None
        async with aclosing(self._turn.narration()) as narration:
            async for event, batch in narration:
                async with aclosing(self._frames_of(event.id, batch)) as frames:
                    async for frame in frames:
                        yield frame
                if not self._last and (interrupts := await finder.interrupts_after(event)):
                    self._finish(core.RunFinishedInterruptOutcome(interrupts=interrupts), interrupts=interrupts)
                for each in self._last:
                    yield each, None
                if self._last:
                    return

    async def _frames_of(self, id: str, batch: list[updates.Update]) -> Frames:
        number = 0
        for update in batch:
            if isinstance(update, updates.MessageTaken | updates.TurnFinished | updates.RootExited):
                if self._ends_at(update):
                    for each in self._rejoin() if self._after else ():
                        yield each, None
                    self._end(update)
                    return
            elif self._in_turn:
                async with aclosing(self._translator.events(update)) as events:
                    async for event in events:
                        position, number = Position(id, number), number + 1
                        if self._after is None:
                            yield event, position
                        for each in self._rejoin() if self._after == position else ():
                            yield each, None
        for each in self._rejoin() if self._after and self._after.event == id else ():
            yield each, None

    def _ends_at(self, update: updates.MessageTaken | updates.TurnFinished | updates.RootExited) -> bool:
        if isinstance(update, updates.MessageTaken):
            self._in_turn |= update.id == self._turn.id
            return False
        return isinstance(update, updates.RootExited) or self._turn.id in update.ids

    def _rejoin(self) -> Iterator[BaseEvent]:
        self._after = None
        self._translator.take_usage()
        if self._resets:
            yield self._translator.messages.snapshot()
        yield from self._translator.spans.reopening()

    def _end(self, update: updates.Update) -> None:
        match update:
            case updates.TurnFinished(error=None):
                self._finish(core.RunFinishedSuccessOutcome(), update.result)
            case updates.TurnFinished(error=str(error)):
                self._fail(error, update.code)
            case updates.RootExited():
                self._fail(update.error or f"{self._turn.agent.name} exited before it took the message", "agent_exited")

    def _finish(self, outcome: Any, result: Any = None, interrupts: Sequence[core.Interrupt] = ()) -> None:
        usage = self._translator.take_usage()
        finished = core.RunFinishedEvent(**self._ids, result=result, outcome=outcome, usage=usage)
        self._last = [*self._translator.spans.suspending(interrupts), finished]

    def _fail(self, message: str, code: str | None) -> None:
        failed = core.RunErrorEvent(message=message, code=code, usage=self._translator.take_usage())
        self._last = [*self._translator.spans.suspending(), failed]
