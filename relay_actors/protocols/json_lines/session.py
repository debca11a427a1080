"""A session with an agent: its log goes out as lines, and inputs are acted on as they come."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any

import msgspec

from relay_actors import AgentHandle, Idle, InvalidPayload, Question, Relay, RelayError, Schema, Unavailable

from ..answers import is_yes_or_no, takes_text
from ..chatting import needs_a_message
from ..racing import until_first_ends
from .follower import Follower
from .inputs import BadInput, Input
from .lines import Write, own_line

Read = Callable[[bytes, Question | None], Input]
"""Makes an input of a line, given the oldest open question. Raises `BadInput`."""

_JSON: Schema[Any] = Schema.of(Any)
_LOOK_AGAIN = 0.5


class Session:
    """Follows an agent, through any retries, while it acts on input lines."""

    def __init__(self, relay: Relay, agent: AgentHandle[Any], write: Write) -> None:
        self._relay, self._agent, self._write = relay, agent, write
        self._log = Follower(agent, write)
        self._decided = asyncio.Event()
        self._aborted = False

    async def run(self, inputs: AsyncIterator[bytes] | None, read: Read) -> str | None:
        """Gives the cause of the agent's exit, or None if it is left waiting for a message when the input has ended."""
        agent = self._agent
        about = {"agent": agent.name, "kind": agent.kind, "generation": agent.generation}
        self._write(own_line("system.welcome", f"{agent.name} ({agent.kind})", **about))
        if inputs is None:
            await self._log.follow()
        else:
            await until_first_ends(self._follow_through_retries(), self._act_on(inputs, read))
        if self._log.cause is None:
            self._write(own_line("system.info", f"{agent.name} goes on, and waits for a message", agent=agent.name))
        return self._log.cause

    async def _follow_through_retries(self) -> None:
        while True:
            log = self._log
            await log.follow()
            if log.cause not in ("completed", "released") and not self._aborted:
                await self._decided.wait()
                self._decided.clear()
            if log is self._log:
                return

    async def _act_on(self, inputs: AsyncIterator[bytes], read: Read) -> None:
        await self._log.catch_up()
        async for text in inputs:
            if text.strip():
                try:
                    questions = await self._log.open_questions(self._relay)
                    await self._act(read(text, questions[0] if questions else None), questions)
                except Unavailable:
                    raise
                except (BadInput, RelayError, ValueError) as error:
                    self._write(own_line("system.error", str(error), code=getattr(error, "code", "bad_input")))
        await self._until_it_needs_a_message()
        await self._log.catch_up()

    async def _until_it_needs_a_message(self) -> None:
        """Or until it has exited. A question does not end the wait, since it can be answered from elsewhere."""
        while isinstance(await self._agent.wait_for_idle(), Idle):
            if needs_a_message((await self._agent.status()).waiting_on):
                return
            await asyncio.sleep(_LOOK_AGAIN)

    async def _act(self, input: Input, questions: list[Question]) -> None:
        match input.verb:
            case "say":
                await self._say(input, questions)
            case "approve" | "reject":
                question = _pick(input, questions, is_yes_or_no, "yes-or-no question")
                if input.content or input.images:
                    await self._relay.send(question.agent, input.message)
                await self._relay.answer(question, input.verb == "approve")
            case "answer":
                question = _pick(input, questions, lambda schema: not is_yes_or_no(schema), "question that takes JSON")
                await self._relay.answer(question, _json_in(input.content))
            case "retry":
                await self._retry()
            case "stop":
                if not await self._agent.stop_turn():
                    self._write(own_line("system.info", f"{self._agent.name} has no turn to stop"))
            case "abort":
                self._aborted = True
                await self._agent.release(input.content or "aborted")
                self._decided.set()

    async def _say(self, input: Input, questions: list[Question]) -> None:
        if input.question or any(takes_text(question.schema) for question in questions):
            await self._relay.answer(_pick(input, questions, takes_text, "question that takes text"), input.content)
        elif input.content or input.images:
            await self._agent.send(input.message)
        else:
            raise BadInput("the line was ignored: it has no text to send")

    async def _retry(self) -> None:
        if self._log.cause is None:
            raise BadInput(f"{self._agent.name} has not failed, so there is nothing to retry")
        self._agent = await self._relay.retry(self._agent.name)
        self._log = Follower(self._agent, self._write)
        self._write(own_line("task.resumed", "retrying", reason="retry", generation=self._agent.generation))
        self._decided.set()


def _pick(input: Input, questions: list[Question], fits: Callable[[Any], bool], what: str) -> Question:
    for question in questions:
        if input.question in (None, question.id) and fits(question.schema):
            return question
    named = f" with the id {input.question!r}" if input.question else ""
    raise BadInput(f"the line was ignored: no {what} is open{named}")


def _json_in(content: str) -> msgspec.Raw:
    """As text, so that its numbers keep their digits."""
    try:
        _JSON.decode(content)
    except InvalidPayload as error:
        raise BadInput(f"the answer must be JSON: {error}") from None
    return msgspec.Raw(content)
