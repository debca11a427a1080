"""One log's text and reasoning, with the rules for second attempts applied."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from .beats import Activity, ReasoningEnded, ReasoningGrew, TextDropped, TextEnded, TextGrew


@dataclass(slots=True)
class _Text:
    owner: str | None
    request: str | None
    pieces: list[str] = field(default_factory=list)
    ended: bool = False


class Speech:
    def __init__(self) -> None:
        self._texts: dict[str, _Text] = {}
        self._reasoning: dict[str | None, str] = {}

    def grow(self, owner: str | None, id: str, delta: str, request: str | None) -> Iterator[Activity]:
        if id in self._texts and self._texts[id].ended:
            yield self._drop(id)
        if delta:
            text = self._texts.setdefault(id, _Text(owner, request))
            text.pieces.append(delta)
            yield TextGrew(text.owner, id, delta)

    def complete(self, owner: str | None, id: str, whole: str) -> Iterator[Activity]:
        text = self._texts.get(id)
        told = "".join(text.pieces) if text else ""
        if text and text.ended and told == whole:
            return
        if text and (text.ended or not whole.startswith(told)):
            yield self._drop(id)
            told = ""
        yield from self.grow(owner, id, whole[len(told) :], None)
        if id in self._texts:
            yield self._end(id)

    def abandon(self, request: str) -> Iterator[Activity]:
        yield from [self._drop(id) for id in self._open(lambda text: text.request == request)]

    def reason(self, owner: str | None, id: str, delta: str) -> Iterator[Activity]:
        if delta:
            self._reasoning[owner] = id
            yield ReasoningGrew(owner, id, delta)

    def move_on(self, owner: str | None, id: str | None) -> Iterator[Activity]:
        """Reasoning has no end event: it is over when its owner turns to something else."""
        if self._reasoning.get(owner, id) != id:
            yield ReasoningEnded(owner, self._reasoning.pop(owner))

    def fall_silent(self, owner: str | None) -> Iterator[Activity]:
        yield from self.move_on(owner, None)
        yield from [self._end(id) for id in self._open(lambda text: text.owner == owner)]
        self._texts = {id: text for id, text in self._texts.items() if text.owner != owner}

    def has_spoken(self, owner: str | None) -> bool:
        """Since it last fell silent."""
        return any(text.owner == owner for text in self._texts.values())

    def _open(self, wanted: Callable[[_Text], bool]) -> list[str]:
        return [id for id, text in self._texts.items() if not text.ended and wanted(text)]

    def _end(self, id: str) -> TextEnded:
        self._texts[id].ended = True
        return TextEnded(self._texts[id].owner, id)

    def _drop(self, id: str) -> TextDropped:
        return TextDropped(self._texts.pop(id).owner, id)
