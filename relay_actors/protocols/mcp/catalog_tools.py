"""Tools for calling actions and for starting agents and waiting on them, whoever the caller is."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from relay_actors import (
    ActionInfo,
    AgentContext,
    AgentHandle,
    AgentInfo,
    Exited,
    InvalidPayload,
    InvalidSchema,
    Relay,
    Result,
    Schema,
)

from ..actions import invoke_by_name
from ..chat_loop import spawn_in_background
from ..tool_schemas import arguments, embedding, is_object
from .tools import ServedTool

Sender = Relay | AgentContext[Any]
Find = Callable[[str], Awaitable[AgentHandle[Any]]]

AGENT = {"type": "string", "description": "The agent's name"}
TEXT = {"type": "string", "minLength": 1}
DATA = {"description": "Text, or any JSON"}
# Under the minute after which many clients give up on a call.
_DEFAULT_WAIT = 45
WAIT = {"type": "number", "minimum": 0, "maximum": 3600}


def action_tool(sender: Sender, action: ActionInfo) -> ServedTool:
    async def call(input: Any) -> Any:
        return await sender.call(action.name, input)

    return _taking(action.input, action.name, _about(action), call)


def actor_tool(relay: Relay, action: ActionInfo) -> ServedTool:
    """The input always goes under "input", since it may have a member called "key"."""

    async def call(key: str, input: Any = None) -> Any:
        return await (await invoke_by_name(relay, action.name, input, key)).result()

    required = ("key",) if _takes_null(action.input) else ("key", "input")
    outer = arguments(*required, key=TEXT | {"description": f"Which {action.actor}"})
    return ServedTool(
        action.name, _about(action), embedding(outer, "input", action.input), call, embedding(outer, "input", True)
    )


def spawn_tool(sender: Sender, agent: AgentInfo) -> ServedTool:
    # The model does not choose the name: `available_to` grants by name.
    async def spawn(input: Any) -> Any:
        return {"agent": (await sender.spawn(agent.kind, input)).name}

    about = f"Start an agent of the kind {agent.kind}, and get its name for wait_for_result. {agent.description}"
    return _taking(agent.input, f"spawn_{agent.kind}", about.strip(), spawn)


def background_tool(agent: AgentInfo) -> ServedTool:
    about = (
        f"Start an agent of the kind {agent.kind}, and go on. Its result comes in a later message. {agent.description}"
    )
    return _taking(agent.input, f"background_{agent.kind}", about.strip(), partial(spawn_in_background, agent.kind))


def message_tool(deliver: Callable[[str, Any], Awaitable[str]]) -> ServedTool:
    async def send(to: str, data: Any) -> Any:
        return {"message_id": await deliver(to, data)}

    about = "Send a message to an agent, by name, or to a #channel."
    return ServedTool("send_message", about, arguments("to", "data", to=TEXT, data=DATA), send)


def handle_tools(find: Find) -> list[ServedTool]:
    async def wait_for_result(agent: str, timeout_seconds: float = _DEFAULT_WAIT, final: bool = True) -> Any:
        match await (await find(agent)).wait_for_result(timeout_seconds, final=final):
            case Result() as result:
                return {"reason": "result", "data": result.data, "final": result.final, "metadata": result.metadata}
            case Exited() as exited:
                return {"reason": "exited", "cause": exited.cause, "error": exited.error}
            case _:
                return {"reason": "timeout"}

    async def release_agent(agent: str, reason: str | None = None) -> Any:
        return {"released": await (await find(agent)).release(reason)}

    return [
        ServedTool(
            "wait_for_result",
            'Wait for an agent\'s result. After "timeout" the agent goes on, and you can wait again.',
            arguments(
                "agent",
                agent=AGENT,
                timeout_seconds=WAIT | {"default": _DEFAULT_WAIT},
                final={"type": "boolean", "default": True, "description": "False takes an interim result too"},
            ),
            wait_for_result,
        ),
        ServedTool(
            "release_agent",
            "End an agent and its children.",
            arguments("agent", agent=AGENT, reason={"type": "string"}),
            release_agent,
        ),
    ]


def _about(action: ActionInfo) -> str:
    return action.description or f"Call the action {action.name}."


def _taking(schema: Any, name: str, description: str, run: Callable[[Any], Awaitable[Any]]) -> ServedTool:
    """A tool's arguments are an object, so any other input goes under "input". The worker checks the input itself."""
    if is_object(schema):
        return ServedTool(
            name, description, {"properties": {}, **schema}, lambda **input: run(input), {"type": "object"}
        )
    outer = arguments() if _takes_null(schema) else arguments("input")
    return ServedTool(
        name,
        description,
        embedding(outer, "input", schema),
        lambda input=None: run(input),
        embedding(outer, "input", True),
    )


def _takes_null(schema: Any) -> bool:
    try:
        Schema.of(schema).decode("null")
    except (InvalidPayload, InvalidSchema):
        return False
    return True
