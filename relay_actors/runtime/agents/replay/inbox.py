"""What has come for an agent and is not in its log yet: messages, and the outcomes of its operations."""

from collections import deque
from collections.abc import Callable

from ....model.events.entries import Fields, order_of
from ....store.commands.base import StreamEntry
from ....store.heads import Head
from ...draft import Draft
from .operation import Operation, Step


class Inbox:
    """Messages wait until a `receive` accepts them. Otherwise everything is taken in the order in which it came."""

    def __init__(self, incoming: deque[StreamEntry], draft: Draft, wake: Callable[[], None], head: Head) -> None:
        self._head = head
        self._incoming, self._draft, self._wake = incoming, draft, wake
        self._messages: dict[str, Fields] = {}
        self._outcomes: deque[tuple[str, Fields]] = deque()
        self._refused_by: dict[Operation, set[str]] = {}

    @property
    def empty(self) -> bool:
        return not (self._incoming or self._outcomes or self._messages)

    def open(self, receive: Operation) -> None:
        self._refused_by[receive] = set()

    def close(self, receive: Operation) -> None:
        self._refused_by.pop(receive, None)

    def take_outcomes(self) -> list[Fields]:
        """Those ahead of the next message to be received, so that a timeout never beats a message that was in time."""
        self._sort()
        match = self._match() if self._outcomes else None
        taken = []
        while self._outcomes and not (match and order_of(match[1]) < order_of(self._outcomes[0][0])):
            position, fields = self._outcomes.popleft()
            self._draft.consume(position, is_mail=False)
            taken.append(fields)
        return taken

    def take_message(self) -> tuple[Operation, Fields] | None:
        """The oldest message that an open `receive` accepts, and the oldest such `receive`. A step only borrows it."""
        if not (match := self._match()):
            return None
        receive, position = match
        message = self._messages.pop(position)
        if receive.step:
            receive.step.borrowed[receive] = position, message
        else:
            self._draft.consume(position, is_mail=True)
        return receive, message

    def consume_borrowed(self, step: Step) -> None:
        for position, _ in step.borrowed.values():
            self._draft.consume(position, is_mail=True)
        step.borrowed.clear()

    def give_back(self, step: Step, unwanted: Callable[[Operation, Fields], bool] = lambda *_: True) -> None:
        """Put back, in their places, messages that a step has borrowed. `unwanted` gets each with its `receive`."""
        if receives := [receive for receive, (_, message) in step.borrowed.items() if unwanted(receive, message)]:
            messages = [*self._messages.items(), *map(step.borrowed.pop, receives)]
            self._messages = dict(sorted(messages, key=lambda message: order_of(message[0])))
            self._wake()

    def _sort(self) -> None:
        while self._incoming:
            position, fields = self._incoming.popleft()
            match fields.pop("type", None):
                case "message":
                    self._messages[position] = fields
                # What came for an earlier generation stays, since every replay of a retry carries it over.
                case "outcome" if fields["generation"] == self._head.generation or not self._head.kept_from:
                    self._outcomes.append((position, fields))

    def _match(self) -> tuple[Operation, str] | None:
        for position, fields in self._messages.items() if self._refused_by else ():
            for receive, refused in self._refused_by.items():
                if position not in refused:
                    if receive.accepts and receive.accepts(fields):
                        return receive, position
                    refused.add(position)
        return None
