"""A turn's own copy of its actor's state, made as seldom as it can be."""

import pickle
from copy import deepcopy
from typing import Any


class WorkingCopy:
    """A copy that only `apply` functions have touched still follows the state, so the next turn can have it.

    One that a handler has `seen` may have been changed, or kept, and serves no other turn.
    """

    def __init__(self, original: Any) -> None:
        self._value, self._made, self.seen = original, False, False

    @property
    def is_reusable(self) -> bool:
        return self._made and not self.seen

    @property
    def value(self) -> Any:
        if not self._made:
            self._value, self._made = _copy_of(self._value), True
        return self._value

    @value.setter
    def value(self, value: Any) -> None:
        self._value = value


def _copy_of(state: Any) -> Any:
    """pickle makes the same copy as `deepcopy` in a fraction of the time, but only of classes that it can import."""
    try:
        return pickle.loads(pickle.dumps(state, pickle.HIGHEST_PROTOCOL))
    except (pickle.PickleError, AttributeError, TypeError):
        return deepcopy(state)
