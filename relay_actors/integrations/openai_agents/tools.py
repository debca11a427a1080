"""Tools and guardrails whose calls are steps."""

import asyncio
import inspect
from copy import copy
from dataclasses import fields
from typing import Any

import agents
from agents import CustomTool, FunctionTool, RunContextWrapper, RunResult, Tool, UserError
from agents.agent_tool_state import (
    get_agent_tool_state_scope,
    peek_agent_tool_run_result,
    record_agent_tool_resume_state,
)
from agents.tool import _DEFAULT_FAILURE_HANDLED_ATTR, _FailureHandlingFunctionToolInvoker
from agents.tool_context import ToolContext

from ..frameworks.recorder import Recorder, as_json
from ..frameworks.requests import RunningStep
from .models import USAGE
from .transcript import Transcript, arguments_in

_UNRECORDED = (agents.ComputerTool, agents.LocalShellTool, agents.ApplyPatchTool)


def check_tool(tool: Tool) -> None:
    if isinstance(tool, _UNRECORDED) or (isinstance(tool, agents.ShellTool) and tool.executor):
        raise UserError(
            f"{type(tool).__name__} cannot be recorded, so a replay would run it again: "
            "use a function tool, or give it to an agent that is used with as_tool()"
        )


def recorded_tool(tool: Tool, recorder: Recorder, transcript: Transcript) -> Tool:
    """A hosted tool runs at the provider, as part of the request."""
    check_tool(tool)
    if not isinstance(tool, FunctionTool | CustomTool):
        return tool
    recorded = copy(tool)
    recorded.on_invoke_tool = _Invoker(tool, recorder, transcript)
    if isinstance(recorded, FunctionTool):
        recorded.tool_input_guardrails = recorded_guardrails(recorded.tool_input_guardrails, recorder)
        recorded.tool_output_guardrails = recorded_guardrails(recorded.tool_output_guardrails, recorder)
    return recorded


class _Invoker(_FailureHandlingFunctionToolInvoker):
    """Only for an invoker of that class does the SDK check that a rule for approval saw the arguments that will run."""

    def __init__(self, tool: FunctionTool | CustomTool, recorder: Recorder, transcript: Transcript) -> None:
        self._tool, self._recorder, self._transcript = tool, recorder, transcript

    def __agents_bind_function_tool__(self, function_tool: FunctionTool) -> "_Invoker":
        return self

    def _get_wrapped_callable(self) -> object:
        return self._tool.on_invoke_tool

    def prepare_arguments(self, input: str, tool_name: str) -> Any:
        prepare = getattr(self._tool.on_invoke_tool, "prepare_arguments", None)
        return prepare(input, tool_name) if prepare else None

    async def __call__(self, ctx: ToolContext[Any], input: str) -> Any:
        recorder, id, name = self._recorder, ctx.tool_call_id, self._tool.name
        await recorder.tool_called(id, name, arguments_in(input))
        try:
            result = await recorder.tool_step(id, name, lambda _: self._run(ctx, input))
        except Exception as error:
            await recorder.tool_completed(id, error=str(error) or type(error).__name__)
            raise
        output = _Printed.of(result["value"], result["text"]) if "text" in result else result["value"]
        _add_usage(ctx, result)
        setattr(ctx, _DEFAULT_FAILURE_HANDLED_ATTR, result["failed"])
        self._transcript.returned(id, str(output))
        await recorder.tool_completed(id, *((None, str(output)) if result["failed"] else (result["value"],)))
        return output

    async def _run(self, outer: ToolContext[Any], input: str) -> dict[str, Any]:
        """The tool gets a tally of its own for an agent that it runs, since a replay must add that up again."""
        ctx = copy(outer)
        ctx.usage = agents.Usage()
        output = await _called(self._tool.on_invoke_tool, ctx, input)
        while await _decided_for_inner_agent(self._recorder, ctx):
            output = await _called(self._tool.on_invoke_tool, ctx, input)
        result = {"value": as_json(output), "failed": getattr(ctx, _DEFAULT_FAILURE_HANDLED_ATTR, False)}
        if agents.ItemHelpers._convert_tool_output_as_structured(output) is None and str(output) != str(
            result["value"]
        ):
            result["text"] = str(output)
        return result | _usage(ctx)


class _Printed(dict[str, Any]):
    """An object that a tool returned, as JSON data. The model is shown its `str`, which stays what it was."""

    text = ""

    @classmethod
    def of(cls, value: Any, text: str) -> Any:
        if not isinstance(value, dict):
            return text
        printed = cls(value)
        printed.text = text
        return printed

    def __str__(self) -> str:
        return self.text


def recorded_guardrails(guardrails: list[Any] | None, recorder: Recorder) -> list[Any]:
    """Many ask a model, or a moderation service."""

    def recorded(guardrail: Any) -> Any:
        async def check(given: Any, *rest: Any) -> Any:
            async def work(_: RunningStep) -> dict[str, Any]:
                first = given
                if isinstance(given, RunContextWrapper):  # A replay would not add to the run's tally again.
                    first = copy(given)
                    first.usage = agents.Usage()
                verdict = await _called(guardrail.guardrail_function, first, *rest)
                return {field.name: as_json(getattr(verdict, field.name)) for field in fields(verdict)}

            call_id = None if rest else given.context.tool_call_id
            verdict = await recorder.step(f"guardrail:{guardrail.get_name()}", work, key=call_id, speaks=False)
            return (agents.GuardrailFunctionOutput if rest else agents.ToolGuardrailFunctionOutput)(**verdict)

        own = copy(guardrail)
        own.guardrail_function, own.name = check, guardrail.get_name()
        return own

    return [recorded(guardrail) for guardrail in guardrails or ()]


async def decide(recorder: Recorder, result: RunResult, state: agents.RunState[Any]) -> None:
    """Ask about every call that waits for approval, all at once."""

    async def ask(call: agents.ToolApprovalItem) -> None:
        if objection := await recorder.objection(call.call_id, call.name or "", arguments_in(call.arguments)):
            state.reject(call, rejection_message=objection)
        else:
            state.approve(call)

    await asyncio.gather(*map(ask, result.interruptions))


async def _decided_for_inner_agent(recorder: Recorder, ctx: ToolContext[Any]) -> bool:
    """False unless an agent inside this tool has stopped for approvals. Its state is in memory, so the step waits."""
    call, scope = ctx.tool_call, get_agent_tool_state_scope(ctx)
    result = call and peek_agent_tool_run_result(call, scope_id=scope)
    if not (call and isinstance(result, RunResult) and result.interruptions):
        return False
    await decide(recorder, result, state := result.to_state())
    record_agent_tool_resume_state(call, state, scope_id=scope, approval_items=result.interruptions)
    return True


def _usage(ctx: ToolContext[Any]) -> dict[str, Any]:
    return {"usage": USAGE.dump_python(ctx.usage, mode="json")} if ctx.usage.requests else {}


def _add_usage(ctx: ToolContext[Any], result: dict[str, Any]) -> None:
    if "usage" in result:
        ctx.usage.add(USAGE.validate_python(result["usage"]))


async def _called(function: Any, *arguments: Any) -> Any:
    value = function(*arguments)
    return await value if inspect.isawaitable(value) else value
