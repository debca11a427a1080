"""The records that a replay has yet to come to, for code that must honour what was asked or done under other rules."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ...model.errors import InvalidPayload
from ...model.payloads import canonical
from ...model.settings import JSON
from .replay.journal import Journal
from .replay.places import stem_of


class RecordsAhead:
    """Those of the present run, and of the runs that a retry, a fork or a resume has taken over."""

    def __init__(self, journal: Journal) -> None:
        self._head, self._history, self._earlier = journal.head, journal.history, journal.earlier

    def has_question(self, members: Mapping[str, object]) -> bool:
        own, earlier = self._history.records.by_key, self._earlier.unmatched.by_key if self._earlier else {}
        self._details = {key: details for key, details in self._details.items() if key in own or key in earlier}
        return any(isinstance(each, dict) and members.items() <= each.items() for each in self._details.values())

    def has_work(self, kind: str, name: str, arguments: object, id: str | None = None) -> bool:
        """It goes by the stem, and so finds it in any branch."""
        try:
            form = b"" if id else canonical(arguments, format_1=self._head.format == "1")
        except InvalidPayload:  # No such operation could have been made.
            return False
        stem = stem_of(kind, name, form, id or None, self._head.continuation)
        return bool(self._history.records.of_stem(stem) or (self._earlier and self._earlier.keeps_any(stem)))

    @cached_property
    def _details(self) -> dict[str, Any]:
        records = *(self._earlier or ()), *self._history.records
        return {each.key: JSON.decode(each.details) for each in records if each.details}
