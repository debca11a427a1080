"""`durable_agent` and `durable_run`, for a compiled `StateGraph`."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Unpack

import msgspec
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables.config import RunnableConfig, merge_configs
from langgraph.graph.state import CompiledStateGraph
from langsmith import get_tracing_context, tracing_context

from relay_actors import Agent, AgentContext, App
from relay_actors.protocols.front_end import Attachment, FrontEnd

from ..frameworks.kinds import Conversation, DurableAgentOptions, define_kind, take_rules
from ..frameworks.recorder import INTERRUPTED, Recorder, as_json, recording
from .front_ends import check_tools, with_attachments, with_note, without_note
from .graphs import RecordedGraph
from .threads import LastState
from .updates import Graph, Updates


def durable_agent(app: App, kind: str, graph: Graph, **options: Unpack[DurableAgentOptions]) -> Agent[Any, Any]:
    """Define a kind of agent that runs `graph` on its input, and returns the last state as JSON.

    - Each node, router and call of a `ToolNode` is a step, in subgraphs too. A node that makes two requests repeats
      both if it is cut short. The log takes the place of the graph's checkpointer and cache, and holds what a
      checkpointer could.
    - `interrupt()` is a question. As in LangGraph, the node then runs again from its start. Breakpoints and the
      reviews of `HumanInTheLoopMiddleware` are questions too.
    - A chat needs `messages` with the reducer `add_messages`. It replies with `structured_response`, or else the last
      message's text.
    - A budget gives a cap to a model's `invoke` and `ainvoke`. Give a model that you stream yourself `max_tokens`.

    Importing the adapter wraps the framework's way of sending a request. Outside a recorded step that changes nothing.
    """
    _check(graph)
    if options.get("chat") and "messages" not in Updates(graph, None).message_keys:
        raise TypeError("a chat needs a graph whose state has `messages` with the reducer add_messages")
    return define_kind(app, kind, lambda: _Conversation(graph), Any, options)


async def durable_run(ctx: AgentContext[Any], graph: Graph, input: Any, **options: Any) -> Any:
    """`graph.ainvoke`, recorded, for an agent's function. It also takes `stream`, `price` and `approval_timeout`."""
    _check(graph)
    async with recording(ctx, take_rules(options)) as recorder:
        return await _Conversation(graph).run(recorder, input, options)


def _check(graph: object) -> None:
    if not isinstance(graph, CompiledStateGraph):
        raise TypeError(f"expected a graph from StateGraph.compile() or create_agent(), got {graph!r}")


class _Conversation(Conversation):
    """Its history is the graph's last state, from which the next turn starts."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self.history = graph, {}

    async def run(self, recorder: Recorder, input: Any, options: Mapping[str, Any]) -> Any:
        """Gives the members of the last state that the output's schema has, as `ainvoke` does."""
        recorded = RecordedGraph(self._graph, recorder, get_tracing_context()["enabled"])
        input = await recorded.identified(input)
        if self.history:
            thread: RunnableConfig = {"configurable": {"thread_id": recorder.ctx.name}}
            recorded.graph.checkpointer = LastState(self._graph, self.history)
            options = {**options, "config": merge_configs(thread, options.get("config")), "durability": "exit"}
        states: AsyncIterator[Any] = recorded.graph.astream(input, **{**options, "stream_mode": "values"})
        with tracing_context(enabled=False):  # Or each replay would send the trace again. Steps are traced.
            async with aclosing(states):  # type: ignore[type-var]
                async for state in states:
                    self.history = without_note(state)
        if isinstance(keys := self._graph.output_channels, str):
            return self.history
        return {key: self.history[key] for key in keys if key in self.history}

    async def answer(self, recorder: Recorder, prompt: Any, deps: Any, options: Mapping[str, Any]) -> Any:
        self.check(recorder.rules.front_end)
        prompt = with_note(prompt, recorder.rules.front_end)
        return await self.run(recorder, prompt, {"context": deps, **options})

    def attach(self, prompt: Any, attachments: Sequence[Attachment]) -> Any:
        return with_attachments(prompt, attachments)

    def check(self, front_end: FrontEnd) -> None:
        check_tools(self._graph, front_end)

    def as_prompt(self, input: Any) -> Any:
        is_text_for_messages = isinstance(input, str) and "messages" in self._graph.channels
        return {"messages": [{"role": "user", "content": input}]} if is_text_for_messages else as_json(input)

    def as_reply(self, output: Any) -> Any:
        return output.get("structured_response") or str(self.history["messages"][-1].text)

    def cut_short(self, said: str) -> None:
        messages = self.history.get("messages", [])
        ended = {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
        calls = (call for message in messages if isinstance(message, AIMessage) for call in message.tool_calls)
        added: list[Any] = [
            ToolMessage(INTERRUPTED, tool_call_id=call["id"], status="error", id=f"interrupted-{call['id']}")
            for call in calls
            if call["id"] not in ended
        ]
        if said.strip():
            added.append(AIMessage(said, id=f"after-{messages[-1].id}"))
        self.history = {**self.history, "messages": [*messages, *added]}

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self._serde.dumps_typed(self.history))

    def load(self, dumped: bytes) -> None:
        self.history = self._serde.loads_typed(msgspec.msgpack.decode(dumped, type=tuple[str, bytes]))

    @property
    def _serde(self) -> Any:
        return Updates(self._graph, getattr(self._graph.checkpointer, "serde", None)).serde
