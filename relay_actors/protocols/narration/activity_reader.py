"""What one agent emits, in the terms of docs/models/model-agents.md, as updates in which whatever starts ends once."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeGuard

from relay_actors import Emitted, QuestionAsked

from .texts import TextTracker
from .updates import (
    AgentUpdate,
    QuestionClosed,
    QuestionOpened,
    SubagentEnded,
    SubagentStarted,
    ToolCalled,
    ToolCompleted,
    ToolProgressed,
    UsageReported,
    as_text,
)

_AGAIN = "it was cut short, and is tried again"
_ENDS = ("subagent.finished", "tool.completed")


class _Started(NamedTuple):
    start: ToolCalled | SubagentStarted
    request: str | None


class ActivityReader:
    """Reads the events of one log that an `ActivityWriter` wrote, or that an app emitted in their form.

    `owner` is the agent as a sub-agent, or None for the root. Sub-agents with no log of their own are read here too.

    One that is a spawned agent is passed over, since its own log tells of it, unless `with_children` is set.
    """

    def __init__(self, generation: str, owner: str | None, with_children: bool = False) -> None:
        self.owner, self._with_children = owner, with_children
        self.texts = TextTracker()
        self.questions: dict[str, QuestionOpened] = {}
        self.generation = generation
        self._requests: set[str] = set()
        self._open: dict[tuple[str, str], _Started] = {}
        self._attempts: Counter[tuple[str, str]] = Counter()
        self._unclaimed: dict[str, ToolCalled] = {}

    @property
    def busy(self) -> bool:
        return bool(self._requests) or any(self._is_own_call(each.start) for each in self._open.values())

    def hosts(self, subagent: str) -> bool:
        return any(each.start.id == subagent for each in self._open.values())

    def read(self, event: Emitted) -> Iterator[AgentUpdate]:
        """Apps can emit anything under these types, so what does not fit the vocabulary is passed over."""
        data = event.data
        if not isinstance(data, dict) or not isinstance(id := data.get("id"), str):
            return
        inner = self._open.get(("subagent", as_text(data.get("subagent"))))
        if data.get("subagent") is not None and inner is None and event.type not in _ENDS:
            return  # A sub-agent that has finished can start nothing more, but what it began can still end.
        owner, request = inner.start.id if inner else self.owner, as_text(data.get("request")) or None
        # A second attempt at a sub-agent uses its ids again, and to a reader a text cannot change owners.
        text_id, reasoning_id = (f"{owner or self.generation}.{what}.{id}" for what in ("text", "reasoning"))
        yield from self.texts.end_reasoning(owner, reasoning_id if event.type == "reasoning.delta" else None)
        match event.type, data:
            case "text.delta", {"delta": str(delta)}:
                yield from self.texts.grow(owner, text_id, delta, request)
            case "text.completed", {"text": str(text)}:
                yield from self.texts.complete(owner, text_id, text)
            case "reasoning.delta", {"delta": str(delta)}:
                yield from self.texts.reason(owner, reasoning_id, delta, request)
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
            case "subagent.started", _ if self._with_children or data.get("agent") is None:
                yield from self._end(("subagent", id), error=_AGAIN)
                yield self._start(("subagent", id), self._subagent(owner, id, data), request)
            case "subagent.finished", _:
                yield from self._end(("subagent", id), data.get("result"), as_text(data.get("error")) or None)

    def ask(self, event: QuestionAsked) -> QuestionOpened:
        call = self._started("tool", as_text(event.details.get("id"))) if isinstance(event.details, dict) else None
        asked = self.questions[event.question_id] = QuestionOpened(self.owner, event, call.id if call else None)
        return asked

    def close_questions(self, wanted: Callable[[QuestionOpened], bool] = lambda _: True) -> list[AgentUpdate]:
        closed = [id for id, asked in self.questions.items() if wanted(asked)]
        return [QuestionClosed(self.questions.pop(id).owner, id) for id in closed]

    def claim_call(self, kind: str, input: Any) -> str | None:
        """The open call that a child stands for. The log says so only later, when the child's start has been told."""
        for call in self._unclaimed.values():
            if call.name == kind and _gives(call.arguments, input):
                return self._unclaimed.pop(call.id).id
        return None

    def end_all(self, why: str) -> Iterator[AgentUpdate]:
        for key in reversed(list(self._open)):
            yield from self._end(key, error=why)
        yield from self.close_questions()
        yield from self.texts.end_all(self.owner)

    def _request(self, type: str, owner: str | None, id: str, data: dict[str, Any]) -> Iterator[AgentUpdate]:
        if type != "model.completed":
            yield from self.texts.abandon(id)
            for key in [key for key, each in reversed(self._open.items()) if each.request == id]:
                yield from self._end(key, error=as_text(data.get("error")) or _AGAIN)
        if type == "model.requested":
            yield from self.texts.begin_again(id)
            self._requests.add(id)
        else:
            self._requests.discard(id)
        if isinstance(usage := data.get("usage"), dict):
            yield UsageReported(owner, as_text(data.get("model")), usage)

    def _subagent(self, owner: str | None, id: str, data: dict[str, Any]) -> SubagentStarted:
        kind, call = as_text(data.get("kind")) or "sub-agent", self._started("tool", id)
        description = as_text(data.get("description")) or kind
        return SubagentStarted(owner, self._attempt("subagent", id), kind, description, None, call.id if call else None)

    def _start(self, key: tuple[str, str], start: ToolCalled | SubagentStarted, request: str | None) -> AgentUpdate:
        self._open[key] = _Started(start, request)
        if self._is_own_call(start):
            self._unclaimed[start.id] = start
        return start

    def _end(self, key: tuple[str, str], value: Any = None, error: str | None = None) -> Iterator[AgentUpdate]:
        if key not in self._open:
            return
        start = self._open.pop(key).start
        if isinstance(start, ToolCalled):
            self._unclaimed.pop(start.id, None)
            yield from self.close_questions(lambda asked: asked.call == start.id)
            yield ToolCompleted(start.owner, start.id, value, error)
        else:
            yield from self.texts.end_all(start.id)
            yield SubagentEnded(start.owner, start.id, start.description, value, error)

    def _started(self, what: str, id: str) -> ToolCalled | SubagentStarted | None:
        return self._open[what, id].start if (what, id) in self._open else None

    def _is_own_call(self, start: ToolCalled | SubagentStarted) -> TypeGuard[ToolCalled]:
        return isinstance(start, ToolCalled) and start.owner == self.owner

    def _attempt(self, what: str, id: str) -> str:
        """Readers cannot take back a call or a sub-agent, so each attempt at one has an id of its own."""
        self._attempts[what, id] += 1
        return f"{self.generation}.{what}{self._attempts[what, id]}.{id}"


def _gives(arguments: Any, input: Any) -> bool:
    """An input has its defaults filled in, and one that is no object is the argument `value`."""
    if isinstance(arguments, dict) and isinstance(input, dict) and arguments.items() <= input.items():
        return True
    return bool(arguments == {"value": input} or (arguments == {} and input is None))
