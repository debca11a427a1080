"""The questions that a replay has yet to come to, for code that must honour one which it would no longer ask."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ...model.settings import JSON
from .replay.history import History


class QuestionsAhead:
    """Make it before the replay begins, while the history has its entries."""

    def __init__(self, history: History) -> None:
        self._unmatched = history.records.by_key
        self._texts = {
            fields["op"]: fields["details"]
            for fields in history.entries or ()
            if fields["type"] == "question.asked" and "details" in fields and fields.get("op") in self._unmatched
        }

    @cached_property
    def _details(self) -> dict[str, Any]:
        return {key: JSON.decode(text) for key, text in self._texts.items()}

    def has(self, members: Mapping[str, object]) -> bool:
        self._details = {key: details for key, details in self._details.items() if key in self._unmatched}
        return any(isinstance(each, dict) and members.items() <= each.items() for each in self._details.values())
