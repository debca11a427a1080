"""Giving an agent a message, whether that starts it or goes on with it."""

import secrets
from collections.abc import Collection
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec import UNSET, json

from relay_actors import AgentExited, AgentHandle, InvalidInput, InvalidPayload, NotFound, Relay, Schema

from .narrator import Narrator
from .reading import Narration, narrate
from .updates import OPENING, MessageTaken, TurnFinished


@dataclass(frozen=True, slots=True)
class Prompt:
    """What a user sends. The same `id` again is the same turn. `input` is for the spawn, in place of the message.

    `metadata` goes with the message, or as the spawn's memo. The turns in `failed` are taken again, not rejoined.
    """

    message: Any = UNSET
    id: str | None = None
    input: Any = UNSET
    metadata: dict[str, Any] | None = None
    failed: Collection[str] = ()

    async def send(self, agent: AgentHandle[Any]) -> list[str]:
        """The ids of its tries that failed, and last that of this one."""
        ids, key = list[str](), f"{agent.generation}.{self.id or secrets.token_hex(16)}"
        while not ids or ids[-1] in self.failed:
            ids.append(await agent.send(self.message, idempotency_key=key, metadata=self.metadata))
            key = f"{ids[-1]}.again"
        return ids


class ChatTurn:
    """One message to an agent, followed to its answer.

    `id` is that of the turn's `MessageTaken`. An opening turn can lead on to a message, and `id` then becomes that
    one's.

    `sent` is a message that waits behind the spawn's input. `unsent` is a prompt that went in as that input: a function
    that takes any input may ignore it, and wait for a message instead. `failed` are the earlier turns of this message.
    """

    def __init__(
        self,
        agent: AgentHandle[Any],
        id: str,
        *,
        sent: str | None = None,
        unsent: Prompt | None = None,
        failed: Collection[str] = (),
    ) -> None:
        self.agent, self.id, self._sent, self._unsent = agent, id, sent, unsent
        self.narrator, self.failed = Narrator(agent.name, agent.generation), failed

    async def narration(self) -> Narration:
        async with aclosing(narrate(self.agent, self.narrator)) as narration:
            async for event, updates in narration:
                ending = next((update for update in updates if isinstance(update, TurnFinished)), None)
                if ending and self.id == OPENING and event.type != "agent.exited":
                    if self._sent:
                        self.id = self._sent
                    elif self._unsent and ending.silent:
                        self.id = (await self._unsent.send(self.agent))[-1]
                yield event, updates


async def take_turn(relay: Relay, kind: str, name: str, prompt: Prompt, *, rejoining: bool = False) -> ChatTurn:
    try:
        agent = await relay.attach(name, kind)
    except NotFound:
        return await start_agent(relay, kind, name, prompt, replace=False)
    if prompt.message is UNSET:
        return await start_agent(relay, kind, name, prompt, replace=False)
    if prompt.input is UNSET and await _repeats_the_input(agent, prompt.message, rejoining):
        return ChatTurn(agent, OPENING, unsent=prompt)
    try:
        *failed, sent = await prompt.send(agent)
    except AgentExited:
        return await start_agent(relay, kind, name, prompt, replace=True)
    if prompt.input is not UNSET and await _repeats_the_input(agent, prompt.input, rejoining=False):
        return ChatTurn(agent, OPENING, sent=sent)
    return ChatTurn(agent, sent, failed=failed)


async def start_agent(relay: Relay, kind: str, name: str, prompt: Prompt, replace: bool) -> ChatTurn:
    spawn = partial(relay.spawn, kind, name=name, if_exists="replace" if replace else "attach")
    if prompt.input is not UNSET or prompt.message is UNSET:
        agent = await spawn(None if prompt.input is UNSET else prompt.input, memo=prompt.metadata)
        with suppress(AgentExited):  # It needed only its input.
            return ChatTurn(agent, OPENING, sent=None if prompt.message is UNSET else (await prompt.send(agent))[-1])
        return ChatTurn(agent, OPENING)
    if await _takes_as_input(relay, kind, prompt):
        return ChatTurn(await spawn(prompt.message, memo=prompt.metadata), OPENING, unsent=prompt)
    agent = await spawn(None)
    return ChatTurn(agent, (await prompt.send(agent))[-1])


async def _takes_as_input(relay: Relay, kind: str, prompt: Prompt) -> bool:
    """False for a kind that starts on no input, and takes the message from its inbox."""
    if (info := (await relay.catalog()).agents.get(kind)) is None:
        raise NotFound(f"no worker has announced a kind of agent named {kind!r}")
    schema = Schema.of(info.input)
    try:
        schema.encode(prompt.message)
    except InvalidPayload as misfit:
        with suppress(InvalidPayload):
            schema.encode(None)
            return False
        raise InvalidInput(f"the message does not fit the input of {kind}: {misfit}", misfit.issues) from None
    return True


async def _repeats_the_input(agent: AgentHandle[Any], given: Any, rejoining: bool) -> bool:
    """A spawn keeps no key. So the same words are the same turn, unless the agent has answered them and gone on."""
    given = json.decode(json.encode(given))  # It may be JSON text.
    async with aclosing(narrate(agent, Narrator(agent.name, agent.generation), follow=False)) as narration:
        async for event, updates in narration:
            for update in updates:
                if isinstance(update, MessageTaken) and update.id == OPENING and update.data != given:
                    return False
                if isinstance(update, TurnFinished):
                    return rejoining or event.type == "agent.exited"
    return True
