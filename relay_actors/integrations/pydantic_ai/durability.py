"""`RelayDurability`: the capability by which Pydantic AI hands its requests, tool calls and waits to this engine."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, ClassVar

from pydantic import JsonValue
from pydantic_ai import Agent, AgentRunResult, RunContext
from pydantic_ai.durable_exec import (
    JSON_CODEC,
    BaseDurabilityCapability,
    DurabilityEngineSpec,
    DurableOperationId,
    ExternalEventError,
    ExternalEventWaiter,
    JournalCallableOperationBackend,
    ModelRequestId,
    RoleBasedOperationConfig,
    ToolsetCallToolId,
    replay_scope,
)
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import ToolCallPart, UserPromptPart
from pydantic_ai.models import Model
from pydantic_ai.tools import AgentDepsT, DeferredToolRequests, DeferredToolResults, ToolDefinition, ToolDenied
from pydantic_ai.usage import RunUsage

from relay_actors import AgentContext, current_context

from ..frameworks.recorder import UNANSWERED, Recorder, current_recorder, in_step, recording
from ..frameworks.requests import RunningStep, running_step
from .models import MeteredModel


class RelayDurability(BaseDurabilityCapability[AgentDepsT]):
    """Put it last in an agent's `capabilities`, and its `run` is recorded wherever an agent's function calls it.

    Anywhere else it changes nothing, except that inside a tool its approvals become questions.
    """

    engine_spec: ClassVar[DurabilityEngineSpec] = DurabilityEngineSpec(
        engine_name="relay_actors",
        durable_unit_noun="step",
        durable_container_noun="agent",
        codec=JSON_CODEC,
        # An MCP connection is I/O, so only a step may open it.
        toolset_lifecycles={"function": "enter-always", "mcp": "enter-outside-durable", "dynamic": "enter-never"},
        thread_wakeable_loop=False,
    )

    @property
    def in_durable_context(self) -> bool:
        return isinstance(current_context(), AgentContext) and not in_step()

    def get_durable_operation_backend(self) -> JournalCallableOperationBackend[Any]:
        """Makes each operation a step."""
        config = RoleBasedOperationConfig[Any](model={}, event={}, capability={}, tool={})
        return _Steps(agent_name=self.name, default_model_id=self.default_model_id, config=config)

    def get_wrapper_model(self, model: Model) -> Model | None:
        """Inside a step, meters its requests and writes their text to the log."""
        step, recorder = running_step.get(), current_recorder()
        return MeteredModel(model, step, recorder.rules.stream) if step and recorder else None

    def external_event_waiter(self) -> ExternalEventWaiter:
        """Makes each wait for the outside a question."""
        return _Questions()

    async def wrap_run(self, ctx: RunContext[AgentDepsT], *, handler: Any) -> AgentRunResult[Any]:
        """Begins a recording, unless there is one."""
        if not (self.in_durable_context and isinstance(agent := current_context(), AgentContext)):
            return await super().wrap_run(ctx, handler=handler)
        async with recording(agent):
            with replay_scope(is_replaying=lambda: not in_step() and agent.replaying):
                return await super().wrap_run(ctx, handler=handler)

    async def before_node_run(self, ctx: RunContext[AgentDepsT], *, node: Any) -> Any:
        """Adds the messages that steer a chat to the next request."""
        if self.in_durable_context and Agent.is_model_request_node(node):
            node.request.parts = [*node.request.parts, *map(UserPromptPart, await _recorder().steering())]
        return await super().before_node_run(ctx, node=node)

    async def wrap_tool_execute(
        self, ctx: RunContext[AgentDepsT], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        """Writes `tool.called` and `tool.completed`."""
        if not self.in_durable_context:
            return await super().wrap_tool_execute(ctx, call=call, tool_def=tool_def, args=args, handler=handler)
        recorder = _recorder()
        await recorder.tool_called(call.tool_call_id, call.tool_name, call.args_as_dict())
        try:
            value = await super().wrap_tool_execute(ctx, call=call, tool_def=tool_def, args=args, handler=handler)
        except (ApprovalRequired, CallDeferred):
            raise
        except Exception as error:
            await recorder.tool_completed(call.tool_call_id, error=str(error) or type(error).__name__)
            raise
        await recorder.tool_completed(call.tool_call_id, value)
        return value

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[AgentDepsT], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        """Those that the agent's own handlers have left become questions, all at once."""
        if not (recorder := current_recorder()):
            return None
        results = DeferredToolResults()

        async def approve(call: ToolCallPart) -> None:
            objection = await recorder.objection(call.tool_call_id, call.tool_name, call.args_as_dict())
            results.approvals[call.tool_call_id] = ToolDenied(objection) if objection else True

        async def perform(call: ToolCallPart) -> None:
            id, question = call.tool_call_id, "What is the result of {}?"
            if not in_step() and (tool := recorder.rules.front_end.tools_beside().get(call.tool_name)):
                result = await recorder.call_front_end(id, tool, call.args_as_dict())
                results.calls[id] = result.content if result.error is None else ToolFailed(result.error)
                return
            try:
                results.calls[id] = await recorder.ask_about(id, call.tool_name, call.args_as_dict(), question, Any)
            except TimeoutError:
                results.calls[id] = ToolFailed(UNANSWERED)
                await recorder.tool_completed(id, error=UNANSWERED)
            else:
                await recorder.tool_completed(id, results.calls[id])

        await asyncio.gather(*map(approve, requests.approvals), *map(perform, requests.calls))
        return requests.build_results(approvals=results.approvals, calls=results.calls)

    def _find_model_id(self, model: Model) -> str | None:
        """Other engines need each model registered, to find it in another process. A step here runs in this one."""
        if not self._registered_model_id(model)[0]:
            self.register_model(f"{model.model_id}#{id(model)}", model)
        return super()._find_model_id(model)


class _Steps(JournalCallableOperationBackend[Any]):
    """Names leave out the agent and the model, so that a deploy may change either."""

    async def execute(
        self,
        *,
        operation_id: DurableOperationId,
        name: str,
        body: Callable[[], Awaitable[object]],
        cache_key: tuple[object, ...],
        config: Any,
    ) -> object:
        recorder = _recorder()
        if isinstance(operation_id, ToolsetCallToolId):
            run = next(each for each in cache_key if isinstance(each, RunContext))
            return await _call_tool(recorder, run, body)
        name = "model" if isinstance(operation_id, ModelRequestId) else name.partition("__")[2]
        return await recorder.step(name, lambda _: body(), speaks=name == "model")


async def _call_tool(recorder: Recorder, run: RunContext[Any], body: Callable[[], Awaitable[object]]) -> object:
    """The tool gets a tally of its own to hand to an agent that it runs, since a replay must add that up again."""
    total = run.usage

    async def work(_: RunningStep) -> object:
        run.usage = used = RunUsage()
        try:
            return [await body(), JSON_CODEC.dump(RunUsage, used) if used.requests else None]
        finally:
            run.usage = total

    value, used = await recorder.tool_step(run.tool_call_id or "", run.tool_name or "", work)
    if used:
        total.incr(JSON_CODEC.load(RunUsage, used))
    return value


class _Questions(ExternalEventWaiter):
    async def wait(
        self, name: str, *, ask: Callable[[str], Awaitable[JsonValue]], timeout: timedelta | None
    ) -> JsonValue:
        ctx = _recorder().ctx
        if (answer := await ask(token := (await ctx.uuid()).hex)) is not None:
            return answer
        try:
            given: JsonValue = await ctx.ask(name, type=Any, details={"token": token}, timeout=timeout)
        except TimeoutError:
            raise ExternalEventError(f"nobody answered {name!r} in time") from None
        return given


def _recorder() -> Recorder:
    recorder = current_recorder()
    assert recorder, "`wrap_run` has begun one"
    return recorder
