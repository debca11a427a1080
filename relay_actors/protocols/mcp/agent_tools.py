"""What a process can do in its agent's name."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from typing import Any

from mcp.server import Server

from relay_actors import AgentContext, AgentHandle, Caller, Channel, Message, NotFound, Schema

from ..chat_loop import running_turn
from ..front_end import FrontEnd
from ..grants import Grants
from ..tool_schemas import arguments, embedding
from .catalog_tools import DATA, TEXT, WAIT, action_tool, background_tool, handle_tools, message_tool, spawn_tool
from .channel_tools import channel_tools
from .front_end_tools import front_end_tools
from .tools import JSON, Refused, ServedTool, server_of

_MESSAGES_AT_ONCE = 20


class AgentTools:
    """The tools that a process is offered.

    For one attempt at a step. `result` is the kind's type, or None where no result is asked for.
    """

    def __init__(
        self, ctx: AgentContext[Any], result: Schema[Any] | None, grants: Grants, has_final: bool, front_end: FrontEnd
    ) -> None:
        self._ctx, self._result, self._grants = ctx, result, grants
        self._received: dict[str, Message[Any]] = {}
        self._front_end, self._in_chat = front_end_tools(ctx, front_end), running_turn.get() is not None
        self.has_final = has_final
        # The agent's own code may reach any tenant's work, but its process is led by a model.
        self._relay = ctx.relay.for_tenant(ctx.tenant) if ctx.tenant else ctx.relay

    def server(self, turn: Callable[[], Context | None] | None = None) -> Server[Any]:
        return server_of(self._list, f"You are the agent {self._ctx.name!r}. These tools act in your name.", turn)

    async def _list(self) -> list[ServedTool]:
        ctx, grants = self._ctx, self._grants
        catalog, me = await ctx.relay.catalog(), Caller(ctx.name, "agent", ctx.kind)
        kinds = [agent for agent in catalog.agents.values() if agent.kind in grants.spawns]
        return [
            *([self._result_tool(self._result)] if self._result else []),
            *self._conversation_tools(),
            *([] if ctx.tenant else channel_tools(self._channel)),  # Channels are no tenant's.
            *(handle_tools(self._child) if grants.spawns else []),
            *(spawn_tool(ctx, agent) for agent in kinds),
            *(action_tool(ctx, action) for action in catalog.actions.values() if grants.offers(action, me)),
            *map(background_tool, kinds if self._in_chat else ()),
            *self._front_end,  # Last, so that none takes the name of one of the agent's.
        ]

    def _result_tool(self, result: Schema[Any]) -> ServedTool:
        async def submit_result(data: Any, final: bool = True, metadata: dict[str, Any] | None = None) -> Any:
            if self.has_final:
                raise Refused("The final result has been submitted already, and cannot be changed.")
            await self._ctx.submit_result(result.strict.decode(JSON.encode(data)), final=final, metadata=metadata)
            self.has_final |= final
            return {"accepted": True, "final": final}

        outer = arguments(
            "data",
            final={"type": "boolean", "default": True, "description": "False for an interim result"},
            metadata={"type": ["object", "null"], "description": "Notes about the result"},
        )
        return ServedTool(
            "submit_result",
            "Hand in the result of your task. It is the only way to give one. "
            "If it is refused, correct what the answer names and call again.",
            embedding(outer, "data", self._ctx.result_schema),
            submit_result,
            embedding(outer, "data", True),
        )

    def _conversation_tools(self) -> list[ServedTool]:
        return [
            message_tool(self._send),
            ServedTool(
                "check_inbox",
                f"Take the messages that have come for you, oldest first, up to {_MESSAGES_AT_ONCE}.",
                arguments(wait_seconds=WAIT | {"default": 0, "description": "How long to wait for the first"}),
                self._check_inbox,
            ),
            ServedTool(
                "reply_to_message",
                "Answer a message that check_inbox gave you.",
                arguments("message_id", "data", message_id=TEXT, data=DATA),
                self._reply_to_message,
            ),
            ServedTool(
                "ask_person",
                "Ask a person, and wait for the answer: free text, unless you give yes_or_no or choices.",
                arguments(
                    "question",
                    question=TEXT,
                    yes_or_no={"type": "boolean", "default": False},
                    choices={"type": "array", "items": TEXT},
                    timeout_seconds={"type": "number", "exclusiveMinimum": 0},
                ),
                self._ask_person,
            ),
        ]

    async def _send(self, to: str, data: Any) -> str:
        if not await self._may_message(to):
            raise Refused(
                f"you may not message {to!r}: whoever defines your kind can allow it with recipients=[{to!r}]"
            )
        return await self._ctx.send(to, data)

    async def _channel(self, name: str) -> Channel:
        channel = self._relay.channel(name)
        if not await self._may_message(name := channel.name):
            raise Refused(f"you are not in {name}: whoever defines your kind can allow it with recipients=[{name!r}]")
        return channel

    async def _may_message(self, to: str) -> bool:
        """Another app's agent may do as a message says, with tools that this process was not given."""
        ctx = self._ctx
        senders = (each.sender.name for each in self._received.values())
        if to in (ctx.parent, *senders) or (to in self._grants.recipients and not ctx.tenant):
            return True
        if to.startswith("#"):
            return ctx.name in await self._relay.channel(to).members()
        kind = (await self._relay.attach(to)).kind
        return to in self._grants.recipients or self._grants.may_message_kind(kind)

    async def _check_inbox(self, wait_seconds: float = 0) -> Any:
        taken: list[Message[Any]] = []
        with suppress(TimeoutError):
            while len(taken) < _MESSAGES_AT_ONCE:
                taken.append(await self._ctx.receive(timeout=0 if taken else wait_seconds))
        self._received |= {message.id: message for message in taken}
        return {
            "messages": [
                {"message_id": each.id, "from": each.sender.name, "channel": each.channel, "data": each.data}
                for each in taken
            ]
        }

    async def _reply_to_message(self, message_id: str, data: Any) -> Any:
        if message_id not in self._received:
            raise Refused(f"check_inbox has not given you a message with the id {message_id!r}")
        await self._ctx.reply(self._received[message_id], data)
        return {"replied": True}

    async def _ask_person(
        self,
        question: str,
        yes_or_no: bool = False,
        choices: list[str] | None = None,
        timeout_seconds: float | None = None,
    ) -> Any:
        wanted: Any = bool if yes_or_no else {"type": "string", "enum": choices} if choices else str
        return {"answer": await self._ctx.ask(question, type=wanted, timeout=timeout_seconds)}

    async def _child(self, name: str) -> AgentHandle[Any]:
        handle = await self._ctx.attach(name)
        if self._ctx.tenant not in (None, (await handle.status()).tenant):
            raise NotFound(f"there is no agent named {name!r}, or it has expired")
        if handle.parent != self._ctx.name:
            raise Refused(f"{name!r} is not an agent that you started")
        return handle
