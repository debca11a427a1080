"""Interrupts as questions. There is no checkpointer to resume from: a node runs again, with the answers so far."""

import asyncio
from itertools import count
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_SEND,
    RESUME,
)
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph.checkpoint.memory import InMemorySaver

from ..frameworks.recorder import Recorder, as_json


class Answers:
    """For one attempt at a node. A graph that the node itself calls is resumed from memory, inside that attempt."""

    def __init__(self, given: list[Any], thread: str) -> None:
        self._given, self._thread, self._saver = given, thread, InMemorySaver()
        self._asked = count()
        self.for_inner_graph: list[Any] | None = None

    @property
    def was_asked_by_node(self) -> bool:
        """After an interrupt: whether it was the node's own."""
        return next(self._asked) > len(self._given)

    def config(self, config: RunnableConfig) -> RunnableConfig:
        given, self._asked, inner = config["configurable"], count(), self.for_inner_graph or []

        def get_null_resume(consume: bool = False) -> Any:
            return (inner.pop() if consume else inner[0]) if inner else None

        outer = given[CONFIG_KEY_SCRATCHPAD]
        scratchpad = PregelScratchpad(
            step=outer.step,
            stop=outer.stop,
            call_counter=count().__next__,
            interrupt_counter=self._asked.__next__,
            subgraph_counter=count().__next__,
            resume=list(self._given),
            get_null_resume=get_null_resume,
        )
        own = {
            CONFIG_KEY_SCRATCHPAD: scratchpad,
            CONFIG_KEY_SEND: _refuse_writes,
            CONFIG_KEY_CHECKPOINTER: self._saver,
            CONFIG_KEY_RESUMING: self.for_inner_graph is not None,
        }
        return {**config, "configurable": {"thread_id": self._thread} | given | own}


async def answer_to(recorder: Recorder, node: str, value: Any, schema: Any, state: Any = None) -> Any:
    """LangChain's requests to review tool calls are asked as approvals, like those of every other agent."""
    match value:
        case {"action_requests": list(calls), "review_configs": list(reviews)} if all(
            {"approve", "reject"} <= set(review["allowed_decisions"]) for review in reviews
        ):
            objections = await asyncio.gather(*(_review(recorder, call["name"], call["args"], state) for call in calls))
            decisions = [{"type": "reject", "message": why} if why else {"type": "approve"} for why in objections]
            return {"decisions": decisions}
        case str(question) | {"question": str(question)}:
            pass
        case _:
            question = f"{node} needs an answer"
    return await recorder.ask(question, type=schema or {"not": {"type": "null"}}, details=value)


async def _review(recorder: Recorder, name: str, arguments: Any, state: Any) -> str | None:
    """A request does not say which call it is about, but the latest reply in the state does."""
    messages = state.get("messages", ()) if isinstance(state, dict) else ()
    calls = next((each.tool_calls for each in reversed(messages) if isinstance(each, AIMessage)), [])
    ids = [call["id"] or "" for call in calls if (call["name"], as_json(call["args"])) == (name, arguments)]
    if ids and all(recorder.ran_unasked(id, name, arguments) for id in ids):
        return None
    return await recorder.objection(None, name, arguments)


def _refuse_writes(writes: list[tuple[str, Any]]) -> None:
    if channels := [channel for channel, _ in writes if channel != RESUME]:
        raise RuntimeError(
            f"a replay would not repeat a write to {channels[0]!r} from inside a node: return the update"
        )
