"""Type forms as cache keys and in messages."""

from typing import Any


class Form:
    """A type form that equals only its exact twin.

    Python finds `int | str` equal to `str | int`, though their order shows in schemas and decides between members.
    """

    __slots__ = ("_key", "spec")

    def __init__(self, spec: Any) -> None:
        self.spec = spec
        self._key = _key(spec)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self._key == other._key


def _key(form: Any) -> object:
    if type(form) is type:
        return form
    if isinstance(args := getattr(form, "__args__", None), tuple):
        return type(form), getattr(form, "__origin__", None), *map(_key, args + getattr(form, "__metadata__", ()))
    try:
        hash(form)
    except TypeError:
        return id(form)  # not reused while the Form holds its spec
    return type(form), form


def name_of(form: Any) -> str:
    return form.__name__ if isinstance(form, type) else repr(form).replace("typing.", "")
