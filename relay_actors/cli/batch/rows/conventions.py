"""Settles a value that has two readings, such as 1,250 or 01/02/2024, by the file's other values."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, TypeVar

T = TypeVar("T")

Topic = Literal["decimal", "date-order"]
Clue = tuple[Topic, str, str]  # with a column, and the only convention that fits one of its values


class Conventions:
    """`decimal` and `date_order` are the user's options. `survey` reads the whole file for clues."""

    def __init__(self, decimal: str | None, date_order: str | None, survey: Callable[[], Iterable[Clue]]) -> None:
        self.given: dict[Topic, str | None] = {"decimal": decimal, "date-order": date_order}
        self._survey = survey
        self._seen: dict[Topic, dict[str, set[str]]] | None = None

    def choose(self, topic: Topic, column: str, readings: Mapping[str, T], usual: str | None = None) -> T | None:
        """The reading that the option, the value, its column or else its file calls for; `usual` if none has a say."""
        if given := self.given[topic]:
            return readings.get(given)
        first, *others = readings.values()
        if all(other == first for other in others):
            return first
        columns = self._clues(topic)
        seen = columns.get(column) or set().union(*columns.values()) or {usual or ""}
        return readings.get(*seen) if len(seen) == 1 else None

    def _clues(self, topic: Topic) -> dict[str, set[str]]:
        if self._seen is None:  # the extra pass is paid only by a file that needs it
            self._seen = defaultdict(lambda: defaultdict(set))
            for about, column, convention in self._survey():
                self._seen[about][column].add(convention)
        return self._seen[topic]
