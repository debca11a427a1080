"""One log's text and reasoning, with the rules for second attempts applied."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from .updates import AgentUpdate, ReasoningDelta, ReasoningDropped, ReasoningEnded, TextDelta, TextDropped, TextEnded


@dataclass(slots=True)
class _TextState:
    owner: str | None
    request: str | None
    pieces: list[str] = field(default_factory=list)


class TextTracker:
    """Keeps what each text has had so far, to tell a second attempt at it from more of the first."""

    def __init__(self) -> None:
        self._texts: dict[str, _TextState] = {}
        self._unended: dict[str, _TextState] = {}
        self._ids: dict[str | None, set[str]] = {}  # by owner
        self._reasoning: dict[str | None, str] = {}
        self._reasoned: dict[str | None, dict[str, str | None]] = {}  # By request: its reasonings, with their owners.

    def grow(self, owner: str | None, id: str, delta: str, request: str | None) -> Iterator[AgentUpdate]:
        if id in self._texts and id not in self._unended:
            yield self._drop(id)
        if delta:
            text = self._unended[id] = self._texts.setdefault(id, _TextState(owner, request))
            self._ids.setdefault(text.owner, set()).add(id)
            text.pieces.append(delta)
            yield TextDelta(text.owner, id, delta)

    def complete(self, owner: str | None, id: str, whole: str) -> Iterator[AgentUpdate]:
        text = self._texts.get(id)
        so_far = "".join(text.pieces) if text else ""
        if text and id not in self._unended and so_far == whole:
            return
        if text and (id not in self._unended or not whole.startswith(so_far)):
            yield self._drop(id)
            so_far = ""
        yield from self.grow(owner, id, whole[len(so_far) :], None)
        if id in self._texts:
            yield self._end(id)

    def abandon(self, request: str) -> Iterator[AgentUpdate]:
        yield from [self._drop(id) for id in self._open(lambda text: text.request == request)]

    def begin_again(self, request: str) -> Iterator[AgentUpdate]:
        yield from [ReasoningDropped(owner, id) for id, owner in self._reasoned.pop(request, {}).items()]

    def reason(self, owner: str | None, id: str, delta: str, request: str | None) -> Iterator[AgentUpdate]:
        if delta:
            self._reasoned.setdefault(request, {})[id] = owner
            self._reasoning[owner] = id
            yield ReasoningDelta(owner, id, delta)

    def end_reasoning(self, owner: str | None, id: str | None) -> Iterator[AgentUpdate]:
        """Reasoning has no end event: it is over when its owner turns to something else."""
        if self._reasoning.get(owner, id) != id:
            yield ReasoningEnded(owner, self._reasoning.pop(owner))

    def end_all(self, owner: str | None) -> Iterator[AgentUpdate]:
        yield from self.end_reasoning(owner, None)
        yield from [self._end(id) for id in self._open(lambda text: text.owner == owner)]
        for id in self._ids.pop(owner, ()):
            del self._texts[id]

    def has_text(self, owner: str | None) -> bool:
        """Since its last `end_all`."""
        return bool(self._ids.get(owner))

    def _open(self, wanted: Callable[[_TextState], bool]) -> list[str]:
        return [id for id, text in self._unended.items() if wanted(text)]

    def _end(self, id: str) -> TextEnded:
        return TextEnded(self._unended.pop(id).owner, id)

    def _drop(self, id: str) -> TextDropped:
        owner = self._texts.pop(id).owner
        self._unended.pop(id, None)
        self._ids[owner].remove(id)
        return TextDropped(owner, id)
