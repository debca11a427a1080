"""What a run has come to so far. The SDK tells that only of a run that ends well, and a chat's turn can be stopped."""

from typing import Any

import msgspec

from ..frameworks.recorder import INTERRUPTED


class Transcript:
    """It is what the model was last sent, its reply, and the results of that reply's calls, as input items."""

    def __init__(self, items: list[Any]) -> None:
        self._items = items
        self._results: dict[str, Any] = {}
        self._joined: list[tuple[Any, int, list[Any]]] = []

    def sending(self, items: list[Any], joining: list[Any]) -> list[Any]:
        """What to send. The SDK does not know of the messages that have joined, so each goes back where it came in."""
        if joining:
            self._joined.append((items[-1], len(items), joining))
        sent = list(items)
        for last, length, joined in reversed(self._joined):
            # A handoff's filter may have moved or dropped what it followed.
            at = length if items[length - 1 : length] == [last] else items.index(last) + 1 if last in items else None
            at = len(items) if at is None else at
            sent[at:at] = joined
        self._items, self._results = sent, {}
        return sent

    def replied(self, items: list[Any]) -> None:
        self._items = [*self._items, *items]

    def returned(self, call_id: str, output: str) -> None:
        self._results[call_id] = output

    def items(self) -> list[Any]:
        """Every call in them has a result."""
        ended = {item["call_id"] for item in self._items if item.get("type", "").endswith("_call_output")}
        return self._items + [
            {"type": f"{item['type']}_output", "call_id": id, "output": self._results.get(id, INTERRUPTED)}
            for item in self._items
            if item.get("type") in ("function_call", "custom_tool_call") and (id := item["call_id"]) not in ended
        ]


def as_items(prompt: str | list[Any]) -> list[Any]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)


def arguments_in(text: str | None) -> Any:
    try:
        return msgspec.json.decode(text or "{}")
    except msgspec.DecodeError:
        return {"input": text}
