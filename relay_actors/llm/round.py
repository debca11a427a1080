"""One step of a turn: a reply, and what becomes of its calls."""

import asyncio
import re
from collections.abc import AsyncGenerator, Iterator, Mapping
from typing import Literal

from msgspec.structs import replace

from relay_actors.llm.adapters.protocol import Request
from relay_actors.llm.concurrency import Tasks
from relay_actors.llm.errors import InvalidCall, TurnEnded, UnhandledCall
from relay_actors.llm.messages import Block, Message, Opaque, Reasoning, Text, ToolResult, to_json
from relay_actors.llm.parts import TextPart, ToolPart
from relay_actors.llm.replies.entries import CallAttempt, Prose
from relay_actors.llm.replies.model import Model
from relay_actors.llm.replies.writer import Ending, Writer
from relay_actors.llm.settings import Policy
from relay_actors.llm.slot import Slot
from relay_actors.llm.tools.tool import Offer, Tool

_STOPS: dict[Ending | None, Literal["ceiling", "refused"]] = {"ceiling": "ceiling", "refusal": "refused"}


class Round:
    """One reply of the model, yielded as parts, with a `Slot` for each of its calls."""

    def __init__(
        self,
        id: str,
        purpose: Literal["answer", "describe"],
        request: Request,
        *,
        offers: Mapping[str, Offer],
        output: Tool | None,
        model: Model,
        tasks: Tasks,
    ) -> None:
        self._purpose, self._request, self._offers, self._output = purpose, request, offers, output
        self._model, self._tasks = model, tasks
        self._writer = Writer(model, id, purpose, request, offers, output.name if output else None)
        self._corrections: dict[Slot, Writer] = {}
        self._slots: dict[CallAttempt, Slot] = {}
        self._call_ids = {call.id for message in request.messages for call in message.calls}

    @property
    def slots(self) -> list[Slot]:
        return [self._slot(call) for call in self._writer.draft.calls]

    @property
    def paused(self) -> bool:
        return self._writer.ending == "pause"

    @property
    def stop(self) -> Literal["ceiling", "refused"] | None:
        """Set if the reply, or a correction, ended in a way that ends the turn."""
        endings = (writer.ending for writer in (self._writer, *self._corrections.values()))
        return next((_STOPS[ending] for ending in endings if ending in _STOPS), None)

    async def parts(self, policy: Policy) -> AsyncGenerator[TextPart | ToolPart, None]:
        writing = self._tasks.start(self._writer.write())
        together: list[asyncio.Task[None]] = []
        async for entry in self._writer.draft.opened.follow():
            if isinstance(entry, Prose):
                yield TextPart(entry, self._purpose)
                continue
            slot = self._slot(entry)
            yield ToolPart(slot, entry)
            await asyncio.sleep(0)  # Lets a task that the caller has just made of execute() claim the call.
            if slot.handled or (policy == "skip" and not slot.is_output):
                continue
            if policy == "raise" and not slot.is_output:
                raise UnhandledCall(f"the call to {entry.name} was neither executed nor rejected")
            alone = not (self._model.settings.parallel and entry.offer and entry.offer.tool.concurrent)
            if alone:
                await self._finish(together)
            together.append(self._tasks.start(self._handle(slot)))
            if alone:
                await self._finish(together)
        await self._tasks.result(writing)
        await self._finish(together)
        for slot in self.slots:
            slot.closed = True
        await self._tasks.drain()
        for slot in self.slots:
            if slot.execution and not slot.execution.cancelled():
                slot.execution.result()  # A tool's own failure is a result; this raises those of `Steps` and listeners.

    def close(self) -> None:
        for writer in (self._writer, *self._corrections.values()):
            writer.draft.close()

    def messages(self, aborted: bool = False) -> list[Message]:
        """The round as history, valid at any moment: each call has exactly one result."""
        if self._writer.ending is None:  # An unfinished reply is left out, but a user who cut it short saw its text.
            spoken = (entry for entry in self._writer.draft.entries if isinstance(entry, Prose))
            blocks: list[Block] = [Text(prose.text) for prose in spoken if aborted and prose.type == "text"]
            results = []
        else:
            blocks = list(self._blocks(self._writer, None))
            results = [slot.result() for slot in self.slots if not (slot.is_output and slot.succeeded)]
        said = [Message("assistant", tuple(blocks), self._purpose)] if blocks else []
        return said + ([Message("tool", tuple(results))] if results else [])

    def _blocks(self, writer: Writer, only: Slot | None) -> Iterator[Block]:
        for entry in writer.draft.entries:
            if isinstance(entry, Opaque):
                yield entry
            elif isinstance(entry, Prose):
                yield Text(entry.text) if entry.type == "text" else Reasoning(entry.text)
            elif only is None:
                slot = self._slot(entry)
                # The output tool is gone in the next turn, so its value stays as something the model said.
                yield Text(to_json(slot.call.json)) if slot.is_output and slot.succeeded else slot.block()
            elif entry is only.call:
                # Gemini signs only the first of a reply's calls, and refuses a reply that begins with an unsigned one.
                yield replace(only.block(), attached=entry.attached or writer.draft.calls[0].attached)

    def _slot(self, call: CallAttempt) -> Slot:
        if call not in self._slots:
            # Some servers give no ids, or the same ones in every reply, and others refuse such a history.
            call_id = re.sub(r"[^\w.:-]", "", call.provider_id) or "call_" + call.id.replace(".", "_")
            while call_id in self._call_ids:
                call_id += f"_{len(self._call_ids)}"
            self._call_ids.add(call_id)
            self._slots[call] = Slot(
                call, call_id, model=self._model, tasks=self._tasks, output=self._output, ask_again=self._ask_again
            )
        return self._slots[call]

    async def _finish(self, running: list[asyncio.Task[None]]) -> None:
        while running:
            await self._tasks.result(running.pop(0))

    async def _handle(self, slot: Slot) -> None:
        part = ToolPart(slot, slot.call)
        try:
            while not await part.success():
                part = await part.feedback()
            await part.execute()
        except InvalidCall:
            if slot.is_output:  # For any other tool the errors become its result, and the model may try another way.
                raise
        except TurnEnded:
            if self.stop is None:
                raise

    async def _ask_again(self, slot: Slot, feedback: str) -> CallAttempt:
        """A request on the side that shows this call alone. The history gets only the last attempt."""
        attempt = Message("assistant", tuple(self._blocks(self._corrections.get(slot, self._writer), slot)))
        verdict = Message("tool", (ToolResult(slot.call_id, slot.block().name, error=feedback),))
        request = replace(
            self._request,
            messages=(*self._request.messages, attempt, verdict),
            tool_choice="required",
            tool_name=slot.call.name if slot.call.offer else None,
        )
        reply_id = f"{slot.id}r{slot.attempt}"
        writer = Writer(self._model, reply_id, "feedback", request, self._offers, slot.call.name)
        self._corrections[slot] = writer
        writing = self._tasks.start(writer.write())
        async for entry in writer.draft.opened.follow():
            if isinstance(entry, CallAttempt):
                return entry
        await self._tasks.result(writing)
        raise TurnEnded(f"the model did not correct its call to {slot.call.name}", self.stop or "error")
