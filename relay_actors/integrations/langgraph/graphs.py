"""A copy of a graph in which each node, each tool call and each of the user's routers is a step."""

from collections.abc import Awaitable, Callable
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import AsyncCallbackManager
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal._runnable import RunnableCallable
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.graph import START, add_messages
from langgraph.graph._branch import BranchSpec
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from langsmith import tracing_context

from relay_actors import step_id
from relay_actors.protocols.chat_loop import run_again_as

from ..frameworks.recorder import DENIED, Recorder, Work, as_json
from ..frameworks.requests import RunningStep
from .callbacks import watching
from .front_ends import is_plain_tool_node, new_note
from .interrupts import Answers, answer_to
from .updates import Graph, Updates

Call = Callable[[RunnableConfig], Awaitable[Any]]


class RecordedGraph:
    """`graph` is the copy, with no checkpointer or cache, whose I/O a replay would repeat: the log serves for both."""

    def __init__(self, source: Graph, recorder: Recorder, tracing: Any, outer: "RecordedGraph | None" = None) -> None:
        self._source, self._recorder, self._tracing, self._is_root = source, recorder, tracing, outer is None
        serde = getattr(source.checkpointer, "serde", None) or (outer.updates.serde if outer else None)
        self.updates: Updates = Updates(source, serde)
        nodes = {
            name: node.copy(
                {
                    "bound": node.bound if name == START else self._node(name, node.bound),
                    "writers": [self._writer(writer) for writer in node.writers],
                    "subgraphs": [],
                }
            )
            for name, node in source.nodes.items()
        }
        breakpoints: dict[str, Any] = {"interrupt_before_nodes": [], "interrupt_after_nodes": []}
        self.graph = source.copy({"nodes": nodes, "checkpointer": None, "cache": None, **breakpoints})

    async def identified(self, input: Any, is_recorded: bool = False) -> Any:
        """A copy of an input, whose messages have ids that are the same on every replay."""
        if not (isinstance(input, dict) and self.updates.message_keys):
            return input
        input, stem, numbers = deepcopy(input), await self._recorder.ctx.uuid(), count()
        self.updates.identify(input, lambda: f"{stem}-{next(numbers)}", is_recorded)
        return input

    def _node(self, name: str, bound: Runnable[Any, Any]) -> Runnable[Any, Any]:
        run: Callable[[Any, RunnableConfig], Awaitable[Any]]
        if isinstance(bound, CompiledStateGraph):
            run = partial(self._run_subgraph, RecordedGraph(bound, self._recorder, self._tracing, self))
        elif isinstance(bound, ToolNode) and is_plain_tool_node(bound):
            run = self._tool_node(bound).ainvoke
        else:
            run = partial(self._run_node, name, bound)

        async def node(state: Any, config: RunnableConfig) -> Any:
            await self._breakpoint(self._source.interrupt_before_nodes, name, f"Run {name}?")
            joined = await self._steering(state)
            state = {**state, "messages": add_messages(state["messages"], joined)} if joined else state
            output = await run(state, config)
            await self._breakpoint(self._source.interrupt_after_nodes, name, f"Go on after {name}?")
            if not joined:
                return output
            return [Command(update={"messages": joined}), *(output if isinstance(output, list) else [output or {}])]

        return RunnableCallable(None, node, name=name, trace=False, recurse=False)

    async def _run_subgraph(self, inner: "RecordedGraph", state: Any, config: RunnableConfig) -> Any:
        return await inner.graph.ainvoke(await inner.identified(state, is_recorded=True), config)

    async def _run_node(self, name: str, bound: Runnable[Any, Any], state: Any, config: RunnableConfig) -> Any:
        # It gets a copy, since a replay would not repeat a change that it made in place.
        return await self._record(name, lambda config: bound.ainvoke(_copied(state), config), state, config)

    def _tool_node(self, source: ToolNode) -> ToolNode:
        """It sorts out the calls and their results on the agent's loop, and each call is a step."""

        async def run_one(call: Any, input_type: Any, runtime: Any) -> Any:
            recorder, id = self._recorder, call["id"]

            def run(config: RunnableConfig) -> Awaitable[Any]:
                return source._arun_one(call, input_type, replace(runtime, config=config, state=_copied(runtime.state)))

            if tool := recorder.rules.front_end.tools_beside().get(call["name"]):
                result = await recorder.call_front_end(id, tool, call["args"])
                about = {"id": f"front-end-{await recorder.ctx.uuid()}", "name": call["name"], "tool_call_id": id}
                return ToolMessage(
                    result.error or result.content, status="error" if result.error else "success", **about
                )
            await recorder.tool_called(id, call["name"], call["args"])
            try:
                output = await self._record(call["name"], run, runtime.state, runtime.config, id)
            except Exception as error:
                await recorder.tool_completed(id, error=str(error) or type(error).__name__)
                raise
            has_failed = isinstance(output, ToolMessage) and output.status == "error"
            value = output.content if isinstance(output, ToolMessage) else output
            await recorder.tool_completed(id, *((None, str(value)) if has_failed else (value,)))
            return output

        node = copy(source)
        vars(node).update(_arun_one=run_one, afunc=node._afunc)
        return node

    def _writer(self, writer: Runnable[Any, Any]) -> Runnable[Any, Any]:
        """A router of the user's may ask a model or toss a coin. LangChain's own only look at the state."""
        branch = getattr(getattr(writer, "afunc", None), "__self__", None)
        if not isinstance(branch, BranchSpec):
            return writer
        path: Any = branch.path
        is_stock = getattr(getattr(path, "func", None), "__module__", "").startswith(("langchain.", "langgraph."))

        async def route(state: Any, config: RunnableConfig) -> Any:
            if is_stock:
                return path.invoke(state, config)
            name = f"route:{path.get_name()}"
            return await self._record(name, partial(path.ainvoke, _copied(state)), state, config, speaks=False)

        own: Any = copy(writer)
        own.afunc = branch._replace(path=RunnableCallable(None, route, trace=False, recurse=False))._aroute
        return own  # type: ignore[no-any-return]

    async def _record(
        self, name: str, call: Call, state: Any, config: RunnableConfig, call_id: str = "", speaks: bool = True
    ) -> Any:
        """One step, and one more after each interrupt."""
        answers: list[Any] = []
        first_step: str | None = None

        async def work(step: RunningStep) -> dict[str, Any]:
            async with watching(step, self._recorder.rules.stream) as handlers:
                callbacks = AsyncCallbackManager.configure(config.get("callbacks"))
                for handler in handlers:
                    callbacks.add_handler(handler, inherit=True)
                with tracing_context(enabled=self._tracing):
                    given = Answers(answers, thread=step.ctx.name)
                    watched: RunnableConfig = {**config, "callbacks": callbacks}
                    ending = await self._attempt(name, call, watched, given, first_step or step_id())
            if "output" in ending:
                output = deepcopy(ending["output"])  # It may be a constant of the user's.
                self.updates.identify(output, lambda: str(uuid4()))
                step.say(self.updates.said(output, state))
                ending["output"] = self.updates.dump(output, state)
            return ending

        step: Callable[[str, Work], Awaitable[Any]] = partial(self._recorder.tool_step, call_id)
        if not call_id:
            step = partial(self._recorder.step, speaks=speaks, round=_round_of(state))
        while "question" in (ending := await step(name, work)):
            first_step = ending.get("first_step")
            value, schema = ending["question"]
            answers.append(await answer_to(self._recorder, name, value, schema, state))
        output = self.updates.load(ending["output"], state)
        if ending.get("to_parent"):
            raise ParentCommand(output)
        return output

    async def _attempt(
        self, name: str, call: Call, config: RunnableConfig, answers: Answers, first_step: str
    ) -> dict[str, Any]:
        while True:
            run_again_as(first_step)
            var_child_runnable_config.set(own := answers.config(config))
            try:
                return {"output": await call(own)}
            except ParentCommand as command:
                return {"output": command.args[0], "to_parent": True}
            except GraphInterrupt as interrupted:
                first, *others = interrupted.args[0]
            question = [as_json(first.value), first.response_schema]
            if answers.was_asked_by_node:
                return {"question": question, "first_step": first_step}
            if others:
                raise RuntimeError(
                    f"a graph that {name} calls has several interrupts at once: add that graph as a node"
                )
            answers.for_inner_graph = [await answer_to(self._recorder, name, *question)]

    async def _steering(self, state: Any) -> list[Any]:
        """A graph does not say which node will ask a model. A message joins where one is due to answer."""
        messages = state.get("messages") if isinstance(state, dict) else None
        can_join = self._is_root and "messages" in self.updates.message_keys
        if not (can_join and messages and isinstance(messages[-1], HumanMessage | ToolMessage)):
            return []
        inputs = [await self.identified(each) for each in await self._recorder.steering()]
        joined = [message for input in inputs for message in input.get("messages", ())]
        return joined and [*new_note(messages, self._recorder.rules.front_end), *joined]

    async def _breakpoint(self, nodes: Any, name: str, question: str) -> None:
        if (nodes == "*" or name in nodes) and not await self._recorder.ask(question):
            raise PermissionError(f"the graph was stopped at {name}. {DENIED}")


def _round_of(state: Any) -> int:
    """The replies since the user's last message. Branches go by the count of nodes, which a new middleware shifts."""
    messages = state.get("messages") if isinstance(state, dict) else None
    latest = reversed(messages) if isinstance(messages, list) else ()
    return sum(isinstance(each, AIMessage) for each in takewhile(lambda m: not isinstance(m, HumanMessage), latest))


def _copied(state: Any) -> Any:
    try:
        return deepcopy(state)
    except TypeError:  # A managed value, or an input, may hold a client or a lock.
        return copy(state)
