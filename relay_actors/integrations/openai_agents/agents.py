"""`durable_agent` and `durable_run`. Each run works on copies of the user's agents, whose I/O goes through steps."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Unpack

import agents
import msgspec
from agents import Handoff, Model, RunConfig, RunContextWrapper, Runner, RunResult, UserError

from relay_actors import Agent, AgentContext, App
from relay_actors.protocols.front_end import Attachment, FrontEnd, UnusableFrontEnd

from ..frameworks.kinds import Conversation, DurableAgentOptions, define_kind, take_rules
from ..frameworks.recorder import Recorder, recording
from .front_ends import with_front_end_tools
from .mcp import RecordedServer
from .models import RecordedModel, RecordedProvider
from .tools import check_tool, decide, recorded_guardrails, recorded_tool
from .transcript import Transcript, as_items


def durable_agent(
    app: App, kind: str, agent: agents.Agent[Any], **options: Unpack[DurableAgentOptions]
) -> Agent[Any, Any]:
    """Define a kind of agent that runs `agent` on its input, and returns the final output.

    - Handoffs are followed, and guardrails are steps. Each turn of a chat begins with the first agent.
    - An MCP server is connected for each call. To keep one connection, open it in the app's lifespan.
    - A `session` is refused: use `chat=True`. So are the computer, local shell and patch tools, unless their agent is
      used `as_tool()`.

    Importing the adapter wraps the framework's way of sending a request. Outside a recorded step that changes nothing.
    """
    if not isinstance(agent, agents.Agent):
        raise TypeError(f"durable_agent takes an Agent of the OpenAI Agents SDK, got {agent!r}")
    for tool in agent.tools:
        check_tool(tool)
    # After a handoff the output is another agent's, and a tool's output may be the final one.
    is_known = not agent.handoffs and agent.tool_use_behavior == "run_llm_again"
    output = (agent.output_type or str) if is_known else Any
    return define_kind(app, kind, lambda: _Conversation(agent), output if isinstance(output, type) else Any, options)


async def durable_run(ctx: AgentContext[Any], agent: agents.Agent[Any], input: Any, **options: Any) -> RunResult:
    """`Runner.run`, recorded, for an agent's own function. It also takes `stream`, `price` and `approval_timeout`."""
    async with recording(ctx, take_rules(options)) as recorder:
        return await _Run(recorder, Transcript([])).to_the_end(agent, input, options)


class _Run:
    def __init__(self, recorder: Recorder, transcript: Transcript) -> None:
        self._recorder, self._transcript = recorder, transcript
        self._copies: dict[int, agents.Agent[Any]] = {}

    async def to_the_end(self, agent: agents.Agent[Any], input: Any, options: Mapping[str, Any]) -> RunResult:
        if options.get("session"):
            raise UserError("a replay would add to a session again: use chat=True, or pass the history as input")
        options = {**options, "run_config": self._config(options.get("run_config") or RunConfig())}
        result = await Runner.run(agent := self._copy(agent), input, **options)
        options.pop("context", None)  # The state has it, with the decisions.
        while result.interruptions:
            await decide(self._recorder, result, state := result.to_state())
            result = await Runner.run(agent, state, **options)
        return result

    def _config(self, config: RunConfig) -> RunConfig:
        return replace(
            config,
            model=self._model(config.model),
            model_provider=RecordedProvider(config.model_provider, self._recorder, self._transcript),
            input_guardrails=recorded_guardrails(config.input_guardrails, self._recorder),
            output_guardrails=recorded_guardrails(config.output_guardrails, self._recorder),
            tracing_disabled=config.tracing_disabled or self._recorder.ctx.replaying,  # Its trace has been sent.
        )

    def _model(self, model: str | Model | None) -> str | Model | None:
        return RecordedModel(model, self._recorder, self._transcript) if isinstance(model, Model) else model

    def _copy(self, agent: agents.Agent[Any]) -> agents.Agent[Any]:
        if id(agent) in self._copies:
            return self._copies[id(agent)]
        own = copy(agent)
        self._copies[id(agent)] = self._copies[id(own)] = own
        recorder, wrapped = self._recorder, dict[int, tuple[agents.Tool, agents.Tool]]()

        async def get_all_tools(run_context: RunContextWrapper[Any]) -> list[agents.Tool]:
            tools = await type(own).get_all_tools(own, run_context)
            for tool in tools:  # The SDK knows a tool that waits for approval by its identity.
                if id(tool) not in wrapped:
                    wrapped[id(tool)] = tool, recorded_tool(tool, recorder, self._transcript)
            return with_front_end_tools([wrapped[id(tool)][1] for tool in tools], recorder, self._transcript)

        vars(own).update(
            get_all_tools=get_all_tools,
            model=self._model(agent.model),
            mcp_servers=[RecordedServer(server, recorder) for server in agent.mcp_servers],
            input_guardrails=recorded_guardrails(agent.input_guardrails, recorder),
            output_guardrails=recorded_guardrails(agent.output_guardrails, recorder),
            handoffs=[
                self._handoff(each) if isinstance(each, Handoff) else self._copy(each) for each in agent.handoffs
            ],
        )
        return own

    def _handoff(self, handoff: Handoff[Any, Any]) -> Handoff[Any, Any]:
        async def on_invoke_handoff(ctx: RunContextWrapper[Any], arguments: str) -> agents.Agent[Any]:
            return self._copy(await handoff.on_invoke_handoff(ctx, arguments))

        own = copy(handoff)
        own.on_invoke_handoff = on_invoke_handoff
        return own


def _part(attachment: Attachment) -> dict[str, Any]:
    if url := attachment.web_image:
        return {"type": "input_image", "image_url": url, "detail": "auto"}
    content, media_type = attachment.content()
    data = b64encode(content).decode()
    url = f"data:{media_type};base64,{data}"
    match attachment.type:
        case "image":
            return {"type": "input_image", "image_url": url, "detail": "auto"}
        case "document":
            return {"type": "input_file", "file_data": url, "filename": attachment.filename}
        case "audio":
            return {"type": "input_audio", "input_audio": {"data": data, "format": attachment.format}}
    raise UnusableFrontEnd(
        f"the OpenAI Agents SDK cannot take the attached {attachment.type}: send the message without"
    )


class _Conversation(Conversation):
    """Each turn begins with the first agent, as it does with the SDK's sessions."""

    history: list[Any]

    def __init__(self, agent: agents.Agent[Any]) -> None:
        self._agent, self.history = agent, []

    async def answer(self, recorder: Recorder, prompt: Any, deps: Any, options: Mapping[str, Any]) -> Any:
        transcript = Transcript(items := [*self.history, *as_items(prompt)])
        try:
            result = await _Run(recorder, transcript).to_the_end(self._agent, items, {"context": deps, **options})
        except (agents.InputGuardrailTripwireTriggered, agents.OutputGuardrailTripwireTriggered):
            transcript = Transcript(self.history)  # What a guardrail has refused must not reach a later turn.
            raise
        finally:
            self.history = transcript.items()
        return result.final_output

    def attach(self, prompt: Any, attachments: Sequence[Attachment]) -> Any:
        parts = list(map(_part, attachments))
        if not isinstance(prompt, str):
            return [*prompt, {"role": "user", "content": parts}]
        return [{"role": "user", "content": [{"type": "input_text", "text": prompt}, *parts] if prompt else parts}]

    def check(self, front_end: FrontEnd) -> None:
        front_end.schemas_beside([tool.name for tool in self._agent.tools])

    def cut_short(self, said: str) -> None:
        if said.strip():
            self.history = [*self.history, {"role": "assistant", "content": said}]

    def dump(self) -> bytes:
        return msgspec.json.encode(self.history)

    def load(self, dumped: bytes) -> None:
        self.history = msgspec.json.decode(dumped)
