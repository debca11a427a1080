"""One run: a turn of an agent, from its start or from where the client left it, to its end or to a question."""

from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any

from ag_ui import core
from ag_ui.core import BaseEvent

from relay_actors import Conflict, Relay

from ..chatting import STOPPED
from ..front_end import FrontEndResult, is_front_end_call
from ..narration import updates
from ..narration.reading import Position
from ..narration.turns import ChatTurn, Prompt, start_agent, take_turn
from .behaviors import ToolBehavior
from .inputs import prompt_of, tool_results, user_messages
from .interrupts import InterruptFinder, InterruptId, answer, answers_in, mark_of
from .messages import Messages
from .thread import Thread
from .translator import AgUiTranslator

Frames = AsyncGenerator[tuple[BaseEvent, Position | None]]

_PASSED_OVER = FrontEndResult(error="This call was not run: the user sent another message instead.")


async def start_run(
    relay: Relay, kind: str, input: core.RunAgentInput, behaviors: Mapping[str, ToolBehavior], last_id: str | None
) -> Frames:
    """Raises if the run cannot start. Events that only open or close it have no position: a rejoin has its own."""
    name = f"{relay.tenant}:" * bool(relay.tenant) + f"{kind}:{input.thread_id}"
    after = await Position.find(await relay.attach(name), last_id) if last_id else None
    thread = await Thread.read(relay, kind, name, after.event if after else None)
    prompt, said = prompt_of(input, thread.failed), user_messages(input)
    questions = [each for each in await relay.questions() if each.id in thread.asked] if thread.asked else []
    entries, paused = _resumed(input, thread)
    answers = answers_in(entries, questions)
    is_cancelled = len(answers) < sum(each.id in entries for each in questions)

    start = said[-1][0] + 1 if said else 0
    if thread.agent and paused and (prompt.id is None or paused.heard in ("", mark_of(prompt.id))):
        turn = ChatTurn(thread.agent, paused.turn)
    else:
        if thread.agent and is_cancelled:  # The message would wait behind a question that the user has waved away.
            await thread.agent.stop_turn()
        turn = await _turn_for(relay, kind, name, prompt, thread, after is not None or start < len(input.messages))
    # After the message, so that one which steers is there for the model's next request.
    for question, value in answers:
        await answer(relay, question, value)
    results = tool_results(input)
    for question in filter(is_front_end_call, questions):
        opened, asked_in, event = thread.asked[question.id]
        if opened.call in results or turn.id != asked_in:
            await answer(relay, question, results.get(opened.call or "", _PASSED_OVER))
            paused = paused or InterruptId(question.id, asked_in, event)

    earlier, later = None, input.messages[:0]
    if thread.agent and paused:
        after = after or await Position.find(thread.agent, paused.event)
        if paused.turn != turn.id and said:  # The rest of the turn that was paused is told first.
            earlier, later, start = paused.turn, [said[-1][1]], said[-2][0] + 1 if len(said) > 1 else 0
    messages = Messages(input.messages, start, later)
    translator, resets = AgUiTranslator(messages, behaviors), messages.ahead and not last_id
    run = _AgUiRun(input, turn, earlier, thread.leading_to(earlier or turn.id, turn.failed), translator, after, resets)
    if is_cancelled and not earlier:
        return run.cancelled()
    return run.frames(InterruptFinder(relay, turn, mark_of(prompt.id)))


def _resumed(input: core.RunAgentInput, thread: Thread) -> tuple[dict[str, core.ResumeEntry], InterruptId | None]:
    """The entries by their questions, and where the run before paused. Those of no question here are passed over."""
    entries, paused = {}, None
    for entry in input.resume or ():
        if (id := InterruptId.parse(entry.interrupt_id)) and id.question in thread.asked:
            entries[id.question], paused = entry, paused or id
    return entries, paused


async def _turn_for(relay: Relay, kind: str, name: str, prompt: Prompt, thread: Thread, rejoining: bool) -> ChatTurn:
    turn = await take_turn(relay, kind, name, prompt, rejoining=rejoining)
    if thread.agent and (turn.id, turn.agent.generation) == (thread.fatal, thread.agent.generation):
        if thread.refused:  # A retry would bring the same again.
            return await start_agent(relay, kind, name, prompt, replace=True)
        with suppress(Conflict):  # Someone else has retried it.
            await relay.retry(name)
        return ChatTurn(await relay.attach(name), turn.id)
    return turn


class _AgUiRun:
    """The frames of one run.

    Up to `after`, it translates in silence. With `resets`, a snapshot undoes what the client has beyond that. It begins
    in the turn `earlier`, if the request went on with that one and brought a message for the next. No run waits for
    a background sub-agent, so it also tells the turns that their results have begun after the messages `previous`.
    """

    def __init__(
        self,
        input: core.RunAgentInput,
        turn: ChatTurn,
        earlier: str | None,
        previous: set[str],
        translator: AgUiTranslator,
        after: Position | None,
        resets: bool,
    ) -> None:
        self._ids: dict[str, Any] = {"thread_id": input.thread_id, "run_id": input.run_id}
        self._started = core.RunStartedEvent(
            **self._ids, parent_run_id=input.parent_run_id, protocol_version=core.PROTOCOL_VERSION
        )
        self._turn, self._translator, self._after, self._resets = turn, translator, after, resets
        self._earlier, self._previous = earlier, previous
        self._in_turn = self._tells = self._follows_previous = False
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
                if not self._last and (pause := await finder.pause_after(event)):
                    if pause.interrupts:
                        outcome = core.RunFinishedInterruptOutcome(interrupts=pause.interrupts)
                        self._finish(outcome, interrupts=pause.interrupts)
                    else:
                        self._finish(core.RunFinishedSuccessOutcome(pending_tool_call_ids=pause.calls))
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
            elif self._tells:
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
            self._in_turn |= update.id in (self._turn.id, self._earlier)
            self._follows_previous = self._follows_previous if update.is_news else update.id in self._previous
            self._tells = self._in_turn or (update.is_news and self._follows_previous)
            if update.id == self._turn.id:
                self._translator.messages.take_later()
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
            case updates.TurnFinished(code=code) if code == STOPPED["code"]:
                self._finish(core.RunFinishedCancelledOutcome())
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
