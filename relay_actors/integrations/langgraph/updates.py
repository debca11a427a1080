"""What a node returns, as it is recorded: in LangGraph's own format, and without what the state had already."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, convert_to_messages
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph.message import add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Send

Graph = CompiledStateGraph[Any, Any, Any, Any]

_CONSTRUCTORS_ID = re.compile(r"lc_[0-9a-f-]{36}")


class Updates:
    """For one graph. `serde` is that of the checkpointer which it was compiled with, if any."""

    def __init__(self, graph: Graph, serde: SerializerProtocol | None) -> None:
        # In LangGraph's strict mode only the classes of the graph's schemas are read back.
        self.serde = serde or JsonPlusSerializer().with_msgpack_allowlist(graph._serde_allowlist or ())
        reducers = {name: getattr(channel, "operator", None) for name, channel in graph.channels.items()}
        self.message_keys = [name for name, reducer in reducers.items() if _adds_messages(reducer)]

    def identify(self, output: Any, new_id: Callable[[], str], is_recorded: bool = True) -> None:
        """Give its messages ids, in place. The reducer would give other ones on each replay.

        So does a message's constructor, unless what it made `is_recorded`.
        """
        for update in _updates_in(output):
            for key in self.message_keys:
                given: Any = update.get(key)
                if isinstance(given, list | dict | tuple | str) or hasattr(given, "content"):
                    update[key] = convert_to_messages(given if isinstance(given, list) else [given])
                    for message in update[key]:
                        if not message.id or (not is_recorded and _CONSTRUCTORS_ID.fullmatch(message.id)):
                            message.id = new_id()

    def said(self, output: Any, state: Any) -> str:
        """The text of the assistant's messages that an identified output adds."""
        known = {getattr(each, "id", None) for key in self.message_keys for each in _member(state, key) or ()}
        added = (each for update in _updates_in(output) for key in self.message_keys for each in _listed(update, key))
        return "\n\n".join(each.text for each in added if isinstance(each, AIMessage) and each.id not in known).strip()

    def dump(self, output: Any, state: Any) -> dict[str, Any]:
        """Many nodes return a whole list with one item added, which would make the log grow with its square."""
        kept = []
        for number, update in enumerate(_updates_in(output)):
            for key, new in update.items():
                old = _member(state, key)
                if old and isinstance(old, list) and isinstance(new, list) and _begins_with(new, old):
                    update[key] = new[len(old) :]
                    kept.append([number, key, len(old)])
        format, data = self.serde.dumps_typed(output)
        return {"format": format, "data": base64.b64encode(data).decode()} | ({"kept": kept} if kept else {})

    def load(self, dumped: dict[str, Any], state: Any) -> Any:
        output = self.serde.loads_typed((dumped["format"], base64.b64decode(dumped["data"])))
        updates = list(_updates_in(output))
        for number, key, length in dumped.get("kept", ()):
            updates[number][key] = [*_member(state, key)[:length], *updates[number][key]]
        return output


def _updates_in(output: Any) -> Iterator[dict[str, Any]]:
    match output:
        case dict():
            yield output
        case Command():
            yield from _updates_in([output.update, output.goto])
        case Send():
            yield from _updates_in(output.arg)
        case list() | tuple():
            for each in output:
                yield from _updates_in(each)


def _listed(update: dict[str, Any], key: str) -> list[Any]:
    return given if isinstance(given := update.get(key), list) else []


def _member(state: Any, key: Any) -> Any:
    return state.get(key) if isinstance(state, Mapping) else getattr(state, str(key), None)


def _begins_with(new: list[Any], old: list[Any]) -> bool:
    try:
        return new[: len(old)] == old
    except ValueError:  # Arrays have no plain equality.
        return False


def _adds_messages(reducer: Any) -> bool:
    return reducer is add_messages or getattr(getattr(reducer, "func", None), "__name__", "") == "add_messages"
