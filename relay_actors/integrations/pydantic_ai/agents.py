"""`durable_agent` and `durable_run`, which add `RelayDurability` to each run of an agent that does not have it."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, Unpack

import pydantic_ai
from pydantic_ai import (
    AgentRunResult,
    BinaryContent,
    ExternalToolset,
    ImageUrl,
    RunContext,
    ToolDefinition,
    capture_run_messages,
)
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    TextPart,
    ToolReturnPart,
)
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from relay_actors import Agent, AgentContext, App
from relay_actors.protocols.front_end import Attachment, FrontEnd

from ..frameworks.kinds import Conversation, DurableAgentOptions, define_kind, take_rules
from ..frameworks.recorder import INTERRUPTED, Recorder, recording
from .durability import RelayDurability

Out = TypeVar("Out")


def durable_agent(
    app: App, kind: str, agent: pydantic_ai.Agent[Any, Out], **options: Unpack[DurableAgentOptions]
) -> Agent[Any, Out]:
    """Define a kind of agent that gives its input to `agent` as the prompt, and returns the output.

    - A call that raises `CallDeferred` is a question, whose answer is the call's result.
    - For an agent inside a tool to ask for approval, give it `capabilities=[RelayDurability()]`, from the same module.
    - A `FallbackModel` is not streamed.

    The adapter passes Pydantic AI's conformance suite for durable engines, with no test skipped.

    Importing the adapter wraps the framework's way of sending a request. Outside a recorded step that changes nothing.
    """
    if not isinstance(agent, pydantic_ai.Agent):
        raise TypeError(f"durable_agent takes a pydantic_ai.Agent, got {agent!r}")
    _name_toolsets(agent, kind)
    output = agent.output_type if isinstance(agent.output_type, type) else Any
    return define_kind(app, kind, lambda: _Conversation(agent), output, options)


async def durable_run(
    ctx: AgentContext[Any], agent: pydantic_ai.Agent[Any, Out], prompt: Any = None, **options: Any
) -> AgentRunResult[Out]:
    """`agent.run`, recorded, for an agent's own function. It also takes `stream`, `price` and `approval_timeout`."""
    if RelayDurability.from_agent(agent) is None:
        _name_toolsets(agent, agent.name or ctx.kind)
        options["capabilities"] = [*options.get("capabilities", ()), RelayDurability(name=ctx.kind)]
    async with recording(ctx, take_rules(options)):
        result: AgentRunResult[Out] = await agent.run(prompt, **options)
    return result


def _name_toolsets(agent: pydantic_ai.Agent[Any, Any], stem: str) -> None:
    """Pydantic AI records only toolsets that have an id, so one that has none is named by its place."""
    for place, toolset in enumerate(agent.toolsets):
        leaves: list[AbstractToolset[Any]] = []
        toolset.apply(leaves.append)
        for number, leaf in enumerate(leaves):
            if leaf._explicit_id is None:
                vars(leaf).update(_id=f"{stem}-{place}-{number}", _id_explicit=True)


class _FrontEndTools(ExternalToolset[Any]):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__([], id="front-end")
        self._recorder = recorder

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        self.tool_defs = [
            ToolDefinition(name=name, description=tool.description, parameters_json_schema=tool.schema)
            for name, tool in self._recorder.rules.front_end.tools_beside().items()
        ]
        return await super().get_tools(ctx)


def _with_front_end(options: dict[str, Any], recorder: Recorder) -> dict[str, Any]:
    """It is read for each request, since a message that steers may change it."""

    async def instructions() -> str:
        return recorder.rules.front_end.instructions()

    if recorder.rules.steering or recorder.rules.front_end != FrontEnd():
        own = options.get("instructions") or []
        options["instructions"] = [*(own if isinstance(own, list | tuple) else [own]), instructions]
        options["toolsets"] = [*(options.get("toolsets") or ()), _FrontEndTools(recorder)]
    return options


def _content(attachment: Attachment) -> ImageUrl | BinaryContent:
    if url := attachment.web_image:
        return ImageUrl(url, media_type=attachment.media_type)
    data, media_type = attachment.content()
    return BinaryContent(data, media_type=media_type)


class _Conversation(Conversation):
    history: list[ModelMessage]

    def __init__(self, agent: pydantic_ai.Agent[Any, Any]) -> None:
        self._agent, self.history = agent, []

    async def answer(self, recorder: Recorder, prompt: Any, deps: Any, options: Mapping[str, Any]) -> Any:
        self.check(recorder.rules.front_end)
        options = _with_front_end({"deps": deps, "message_history": self.history, **options}, recorder)
        with capture_run_messages() as messages:
            try:
                return (await durable_run(recorder.ctx, self._agent, prompt, **options)).output
            finally:
                self.history = list(messages) or self.history

    def attach(self, prompt: Any, attachments: Sequence[Attachment]) -> Any:
        return [*([prompt] if prompt and isinstance(prompt, str) else prompt or ()), *map(_content, attachments)]

    def check(self, front_end: FrontEnd) -> None:
        """Pydantic AI itself refuses a clash with a tool that is listed only later, as an MCP server's is."""
        front_end.schemas_beside([name for each in self._agent.toolsets for name in getattr(each, "tools", ())])

    def cut_short(self, said: str) -> None:
        history = list(self.history)
        at = max((at for at, message in enumerate(history) if isinstance(message, ModelResponse)), default=None)
        if at is not None and isinstance(response := history[at], ModelResponse):
            later = (part for message in history[at + 1 :] for part in message.parts)
            ended = {part.tool_call_id for part in later if isinstance(part, ToolReturnPart | RetryPromptPart)}
            open_calls = (call for call in response.tool_calls if call.tool_call_id not in ended)
            if results := [ToolReturnPart(call.tool_name, INTERRUPTED, call.tool_call_id) for call in open_calls]:
                history.insert(at + 1, ModelRequest(results))
        self.history = [*history, ModelResponse([TextPart(said)])] if said.strip() else history

    def dump(self) -> bytes:
        return ModelMessagesTypeAdapter.dump_json(self.history)

    def load(self, dumped: bytes) -> None:
        self.history = ModelMessagesTypeAdapter.validate_json(dumped)
