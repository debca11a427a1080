"""The operations that an agent has made and whose outcomes its log does not have yet."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import get_args

import msgspec

from ....model.results import Wait
from ...capacity.limits import Limiter
from .operation import Operation, Role

_ROLES = get_args(Role)
_SHOWN_WAITS = 16


class Pending:
    def __init__(self) -> None:
        self._by_key: dict[str, Operation] = {}
        self._by_role: dict[Role, dict[str, Operation]] = {role: {} for role in _ROLES}
        self.in_steps: Counter[str] = Counter()  # By kind: those that steps have made.
        self.steps = self._by_role["step"].values()

    def __contains__(self, operation: Operation) -> bool:
        return operation.key in self._by_key

    def __iter__(self) -> Iterator[Operation]:
        return iter(self._by_key.values())

    def get(self, key: str) -> Operation | None:
        return self._by_key.get(key)

    def add(self, operation: Operation) -> None:
        self._by_key[operation.key] = self._by_role[operation.role][operation.key] = operation
        if operation.step:
            self.in_steps[operation.kind] += 1

    def remove(self, operation: Operation) -> None:
        if operation.step:
            self.in_steps[operation.kind] -= 1
        del self._by_key[operation.key], self._by_role[operation.role][operation.key]

    def set_role(self, operation: Operation, role: Role) -> None:
        if self._by_role[operation.role].pop(operation.key, None):
            self._by_role[role][operation.key] = operation
        operation.role = role

    def with_role(self, *roles: Role) -> Iterator[Operation]:
        return chain(*[self._by_role[role].values() for role in roles])

    def has(self, *roles: Role) -> bool:
        return any(map(self._by_role.get, roles))

    def is_working(self) -> bool:
        """Whether a step is running, rather than waiting to start for a permit or for room in a budget."""
        begun = (step for step in self.steps if step.begun)
        return any(step.midway or not step.wait or step.wait.type not in ("permit", "budget") for step in begun)

    def is_stalled(self) -> bool:
        """Whether no step needs a slot: each waits to start, or has come to a budget that is paused."""
        waits = ((step.wait and step.wait.type, step.midway) for step in self.steps if step.begun)
        return all(type == "larger_budget" or (type in ("permit", "budget") and not midway) for type, midway in waits)

    def needed_by_all_steps(self) -> tuple[Limiter, ...]:
        """The limiters that every step waits for, if they all wait for the same."""
        needs = {() if step.reserves_tokens else step.needs for step in self.steps}
        return needs.pop() if len(needs) == 1 else ()

    def waiting_on(self) -> str | None:
        """What `status()` shows, as JSON."""
        active = islice(self.with_role("step", "work", "rest", "receipt"), _SHOWN_WAITS)
        waits: list[Wait] = []
        for operation in active:
            limits = dict.fromkeys(Wait("limit", limiter.limit.name) for limiter in operation.needs)
            waits += [operation.wait, *limits] if operation.wait else []
        return msgspec.json.encode(waits).decode() if waits else None
