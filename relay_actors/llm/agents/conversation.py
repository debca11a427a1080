"""`agent_conversation`: a `Conversation` that an agent's log records."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from datetime import timedelta
from functools import partial
from typing import Any, Unpack

from relay_actors import AgentContext, Limit
from relay_actors.llm.adapters.protocol import Adapter
from relay_actors.llm.agents.costs import Costs
from relay_actors.llm.agents.forwarding import forward
from relay_actors.llm.agents.recording import RecordedSteps, Rules
from relay_actors.llm.agents.toolbox import AgentTool, Approvals, Toolbox
from relay_actors.llm.conversation import Conversation
from relay_actors.llm.messages import Message
from relay_actors.llm.prompts import Prompts
from relay_actors.llm.settings import HarnessOptions, Policy, Selector, Summarizer
from relay_actors.llm.tools.tool import Tool


class ConversationOptions(HarnessOptions, total=False):
    attempts: int
    request_limit: Limit | None
    approval_timeout: float | timedelta | None


async def agent_conversation(
    ctx: AgentContext,
    adapter: Adapter,
    *,
    system: str = "",
    tools: Iterable[AgentTool] = (),
    approve: Approvals = (),
    history: Iterable[Message] | bytes | str = (),
    on_unhandled: Policy = "execute",
    **options: Unpack[ConversationOptions],
) -> Conversation:
    """For an agent's own function, outside any step. A reply's parts arrive once it is recorded.

    `on_unhandled` is `"execute"` here. Aborting a turn cancels its steps and releases its sub-agents, but an action
    that it called goes on.
    """
    toolbox, (rules, rest) = Toolbox(tools, approve), split_options(options)
    if selector := rest.get("selector"):
        rest["selector"] = _recorded_selector(ctx, selector)
    if summarizer := rest.get("summarizer"):
        rest["summarizer"] = _recorded_summarizer(ctx, summarizer)
    prefix = f"{(await ctx.uuid()).hex[:16]}."
    costs = Costs(ctx, adapter, rest.get("price"))
    steps = RecordedSteps(ctx, prefix, toolbox, rules, rest.get("prompts") or Prompts(), adapter.model, costs)
    chat = Conversation(
        adapter, system=system, tools=toolbox.tools, history=history, on_unhandled=on_unhandled, steps=steps, **rest
    )
    chat.on("*", partial(forward, ctx, prefix))
    return chat


def split_options(options: ConversationOptions) -> tuple[Rules, dict[str, Any]]:
    """The rules of the recording, and the keywords for `Conversation`."""
    if unknown := options.keys() - ConversationOptions.__optional_keys__:
        raise TypeError(f"{min(unknown)!r} is not an option of a model agent; docs/models/model-agents.md lists them")
    rest: dict[str, Any] = dict(options)
    return Rules(**{field.name: rest.pop(field.name) for field in fields(Rules) if field.name in rest}), rest


def _recorded_selector(ctx: AgentContext, selector: Selector) -> Selector:
    async def select(messages: Sequence[Message], tools: Sequence[Tool]) -> Sequence[Tool]:
        async def names() -> list[str]:
            return [tool.name for tool in await selector(messages, tools)]

        by_name = {tool.name: tool for tool in tools}
        return [by_name[name] for name in await ctx.step("selector", names) if name in by_name]

    return select


def _recorded_summarizer(ctx: AgentContext, summarizer: Summarizer) -> Summarizer:
    async def summarize(messages: Sequence[Message]) -> str:
        async def summary() -> str:
            return await summarizer(messages)

        return await ctx.step("summarizer", summary)

    return summarize
