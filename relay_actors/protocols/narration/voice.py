"""What one agent emits, in the vocabulary of docs/model-agents.md, as beats in which whatever starts ends once."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from relay_actors import Emitted, QuestionAsked

from .beats import (
    Activity,
    Asked,
    QuestionClosed,
    Spent,
    SubagentEnded,
    SubagentStarted,
    ToolCalled,
    ToolCompleted,
    ToolProgressed,
    as_text,
)
from .speech import Speech

_AGAIN = "it was cut short, and is tried again"


class _Open(NamedTuple):
    start: ToolCalled | SubagentStarted
    request: str | None


class Voice:
    """`owner` is the agent as a sub-agent, or None for the root. Sub-agents with no log of their own speak here too."""

    def __init__(self, generation: str, owner: str | None) -> None:
        self.owner = owner
        self.speech = Speech()
        self.questions: dict[str, Asked] = {}
        self.generation = generation
        self._requests: set[str] = set()
        self._open: dict[tuple[str, str], _Open] = {}
        self._attempts: Counter[tuple[str, str]] = Counter()
        self._claimed: set[str] = set()

    @property
    def busy(self) -> bool:
        return bool(self._requests or self._calls())

    def hosts(self, subagent: str) -> bool:
        return any(each.start.id == subagent for each in self._open.values())

    def hear(self, event: Emitted) -> Iterator[Activity]:
        """Apps can emit anything under these types, so what does not fit the vocabulary is passed over."""
        data = event.data
        if not isinstance(data, dict) or not isinstance(id := data.get("id"), str):
            return
        inner = self._open.get(("subagent", as_text(data.get("subagent"))))
        if data.get("subagent") is not None and inner is None and event.type != "subagent.finished":
            return
        owner, request = inner.start.id if inner else self.owner, as_text(data.get("request")) or None
        # A second attempt at a sub-agent uses its ids again, and to a reader a text cannot change owners.
        text_id, reasoning_id = (f"{owner or self.generation}.{what}.{id}" for what in ("text", "reasoning"))
        yield from self.speech.move_on(owner, reasoning_id if event.type == "reasoning.delta" else None)
        match event.type, data:
            case "text.delta", {"delta": str(delta)}:
                yield from self.speech.grow(owner, text_id, delta, request)
            case "text.completed", {"text": str(text)}:
                yield from self.speech.complete(owner, text_id, text)
            case "reasoning.delta", {"delta": str(delta)}:
                yield from self.speech.reason(owner, reasoning_id, delta)
            case "model.requested" | "model.completed" | "model.failed", _:
                yield from self._request(event.type, owner, id, data)
            case "tool.called", {"name": str(name)}:
                yield from self._end(("tool", id), error=_AGAIN)
                yield self._start(
                    ("tool", id), ToolCalled(owner, self._attempt("tool", id), name, data.get("arguments", {})), request
                )
            case "tool.progress", _ if isinstance(call := self._started("tool", id), ToolCalled):
                yield ToolProgressed(call.owner, call.id, call.name, data.get("value"))
            case "tool.completed", _:
                yield from self._end(("tool", id), data.get("value"), as_text(data.get("error")) or None)
            case "subagent.started", _ if data.get("agent") is None:  # A relay child's own log tells of it.
                yield from self._end(("subagent", id), error=_AGAIN)
                yield self._start(("subagent", id), self._subagent(owner, id, data), request)
            case "subagent.finished", _:
                yield from self._end(("subagent", id), data.get("result"), as_text(data.get("error")) or None)

    def ask(self, event: QuestionAsked) -> Asked:
        call = self._started("tool", as_text(event.details.get("id"))) if isinstance(event.details, dict) else None
        asked = self.questions[event.question_id] = Asked(self.owner, event, call.id if call else None)
        return asked

    def close_questions(self, wanted: Callable[[Asked], bool] = lambda _: True) -> list[Activity]:
        closed = [id for id, asked in self.questions.items() if wanted(asked)]
        return [QuestionClosed(self.questions.pop(id).owner, id) for id in closed]

    def claim_call(self, kind: str, input: Any) -> str | None:
        """The open call that a child stands for. The log says so only later, when the child's start has been told."""
        for call in self._calls():
            if call.id not in self._claimed and call.name == kind and _gives(call.arguments, input):
                self._claimed.add(call.id)
                return call.id
        return None

    def end_all(self, why: str) -> Iterator[Activity]:
        for key in reversed(list(self._open)):
            yield from self._end(key, error=why)
        yield from self.close_questions()
        yield from self.speech.fall_silent(self.owner)

    def _request(self, type: str, owner: str | None, id: str, data: dict[str, Any]) -> Iterator[Activity]:
        if type != "model.completed":
            yield from self.speech.abandon(id)
            for key in [key for key, each in reversed(self._open.items()) if each.request == id]:
                yield from self._end(key, error=as_text(data.get("error")) or _AGAIN)
        if type == "model.requested":
            self._requests.add(id)
        else:
            self._requests.discard(id)
        if isinstance(usage := data.get("usage"), dict):
            yield Spent(owner, as_text(data.get("model")), usage)

    def _subagent(self, owner: str | None, id: str, data: dict[str, Any]) -> SubagentStarted:
        kind, call = as_text(data.get("kind")) or "sub-agent", self._started("tool", id)
        description = as_text(data.get("description")) or kind
        return SubagentStarted(owner, self._attempt("subagent", id), kind, description, None, call.id if call else None)

    def _start(self, key: tuple[str, str], start: ToolCalled | SubagentStarted, request: str | None) -> Activity:
        self._open[key] = _Open(start, request)
        return start

    def _end(self, key: tuple[str, str], value: Any = None, error: str | None = None) -> Iterator[Activity]:
        if key not in self._open:
            return
        start = self._open.pop(key).start
        if isinstance(start, ToolCalled):
            self._claimed.discard(start.id)
            yield from self.close_questions(lambda asked: asked.call == start.id)
            yield ToolCompleted(start.owner, start.id, value, error)
        else:
            yield from self.speech.fall_silent(start.id)
            yield SubagentEnded(start.owner, start.id, start.description, value, error)

    def _started(self, what: str, id: str) -> ToolCalled | SubagentStarted | None:
        return self._open[what, id].start if (what, id) in self._open else None

    def _calls(self) -> list[ToolCalled]:
        starts = (each.start for each in self._open.values())
        return [start for start in starts if isinstance(start, ToolCalled) and start.owner == self.owner]

    def _attempt(self, what: str, id: str) -> str:
        """Readers cannot take back a call or a sub-agent, so each attempt at one has an id of its own."""
        self._attempts[what, id] += 1
        return f"{self.generation}.{what}{self._attempts[what, id]}.{id}"


def _gives(arguments: Any, input: Any) -> bool:
    """An input has its defaults filled in, and one that is no object is the argument `value`."""
    if isinstance(arguments, dict) and isinstance(input, dict) and arguments.items() <= input.items():
        return True
    return bool(arguments == {"value": input} or (arguments == {} and input is None))
