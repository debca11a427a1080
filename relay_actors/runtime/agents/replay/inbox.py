"""What has come for an agent and is not in its log yet: messages, and the outcomes of its operations."""

import heapq
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterable
from itertools import count

from msgspec import Struct, field

from ....model.events.entries import Fields, order_of
from ....store.commands.base import StreamEntry
from ....store.heads import Head
from ...draft import Draft
from .operation import Operation, Step

_REMEMBERED_TYPES = 64


class _Wanted(Struct):
    """For one type: a heap of the messages that it has not refused, and its open receives with their turns.

    It outlasts its receives, so that the next does not try the same messages again. Taken ones leave the heap lazily.
    """

    untried: list[tuple[tuple[int, int], str]]
    receives: OrderedDict[Operation, int] = field(default_factory=OrderedDict)


class Inbox:
    """Messages wait until a `receive` accepts them. Otherwise everything is taken in the order in which it came."""

    def __init__(self, incoming: deque[StreamEntry], draft: Draft, wake: Callable[[], None], head: Head) -> None:
        self._head = head
        self._incoming, self._draft, self._wake = incoming, draft, wake
        self._messages: dict[str, Fields] = {}
        self._outcomes: deque[tuple[str, Fields]] = deque()
        self._wanted: dict[Hashable, _Wanted] = {}
        self._open: dict[Operation, _Wanted] = {}
        self._turns = count()

    @property
    def empty(self) -> bool:
        return not (self._incoming or self._outcomes or self._messages)

    @property
    def has_stop(self) -> bool:
        self._sort()
        return any(fields["op"].startswith("stop.") for _, fields in self._outcomes)

    def open(self, receive: Operation) -> None:
        key = receive.wants, receive.recorded  # One that is recorded is less strict.
        if key not in self._wanted:
            if len(self._wanted) >= _REMEMBERED_TYPES + 2 * len(self._open):
                self._wanted = {key: wanted for key, wanted in self._wanted.items() if wanted.receives}
            self._wanted[key] = _Wanted(sorted((order_of(position), position) for position in self._messages))
        self._open[receive] = self._wanted[key]
        self._wanted[key].receives[receive] = next(self._turns)

    def close(self, receive: Operation) -> None:
        if wanted := self._open.pop(receive, None):
            del wanted.receives[receive]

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

    def give_back(self, step: Step, receives: Iterable[Operation] | None = None) -> None:
        """Put back, in their places, the messages that a step has borrowed: all, or those of some `receives`."""
        for receive in list(step.borrowed if receives is None else receives):
            if receive in step.borrowed:
                self._add(*step.borrowed.pop(receive))
                self._wake()

    def _add(self, position: str, message: Fields) -> None:
        self._messages[position] = message
        for key, wanted in list(self._wanted.items()):
            heapq.heappush(wanted.untried, (order_of(position), position))
            if not wanted.receives and len(wanted.untried) > 2 * len(self._messages):
                del self._wanted[key]  # Most of what it holds has been taken as other types.

    def _sort(self) -> None:
        while self._incoming:
            position, fields = self._incoming.popleft()
            match fields.pop("type", None):
                case "message":
                    self._add(position, fields)
                # What came for an earlier generation stays, since every replay of a retry carries it over.
                case "outcome" if fields["generation"] == self._head.generation or not self._head.kept_from:
                    self._outcomes.append((position, fields))

    def _match(self) -> tuple[Operation, str] | None:
        matches = []
        for wanted in self._wanted.values():
            while wanted.receives and wanted.untried:
                (receive, turn), (order, position) = next(iter(wanted.receives.items())), wanted.untried[0]
                if position in self._messages and receive.accepts and receive.accepts(self._messages[position]):
                    matches.append((order, turn, receive, position))
                    break
                heapq.heappop(wanted.untried)
        return min(matches)[2:] if matches else None
