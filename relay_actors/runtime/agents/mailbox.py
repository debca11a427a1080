"""The messages in an agent's inbox that it has not received yet."""

from collections.abc import Iterable

from ...model.entries import Fields, order_of
from .operation import Operation

Letter = tuple[str, Fields]


class Mailbox:
    def __init__(self) -> None:
        self._letters: dict[str, Fields] = {}
        self._refused: dict[Operation, set[str]] = {}

    def add(self, position: str, fields: Fields) -> None:
        self._letters[position] = fields

    def put_back(self, letters: Iterable[Letter]) -> None:
        if letters := list(letters):
            self._letters = dict(sorted([*self._letters.items(), *letters], key=lambda letter: order_of(letter[0])))

    def open(self, receive: Operation) -> None:
        self._refused[receive] = set()

    def close(self, receive: Operation) -> None:
        self._refused.pop(receive, None)

    def match(self) -> tuple[Operation, str] | None:
        """The oldest message that an open `receive` accepts, and the oldest such `receive`."""
        for position, fields in self._letters.items() if self._refused else ():
            for receive, refused in self._refused.items():
                if position not in refused:
                    if receive.accepts and receive.accepts(fields):
                        return receive, position
                    refused.add(position)
        return None

    def take(self, position: str) -> Fields:
        return self._letters.pop(position)
