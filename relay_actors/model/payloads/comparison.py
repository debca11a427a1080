"""Finds where a value differs from what was read back, and whether that is a loss."""

from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ..errors import Issue
from .faults import SEQUENCES
from .records import contents, fields_of, is_root_model
from .wording import UNKNOWN_FIELD, Path, issue, show

_SCALARS = (str, int, float, bool, type(None))
_JSON = (*_SCALARS, list, dict)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Comparison:
    """By default any difference is a loss. The fields name the differences that are meant."""

    # JSON stands for a typed value: a dict for a model, a string for a datetime. Not inside an instance.
    shaped: bool = False
    # The type has an `Any`, where a typed value is read back as its JSON. Not inside an instance, unless...
    untyped: bool = False
    # ...the instance itself is read back as JSON. This gives the JSON that its parts must then have.
    to_json: Callable[[Any, Path], Any] | None = None

    def losses(self, sent: Any, read: Any, path: Path = ()) -> Iterator[Issue]:
        if _equal(sent, read):
            return
        if hasattr(sent, "get_secret_value"):
            yield issue(path, "is a secret, which would be stored masked. Pass its name, and look it up where needed")
        elif fields_of(sent) is not None and _generic(sent) is _generic(read):
            yield from self._instances(sent, read, path)
        elif self.shaped and fields_of(sent) is None and fields_of(read) is not None:
            yield from self._stand_in(sent, read, path)
        elif isinstance(sent, Mapping) and isinstance(read, Mapping):
            yield from self._mappings(sent, read, path)
        elif self._same_sequence(sent, read):
            for index, (ours, theirs) in enumerate(zip(sent, read, strict=False)):
                yield from self.losses(ours, theirs, (*path, index))
        elif not self._converted(sent, read, path):
            yield issue(path, _change(sent, read))

    def _instances(self, sent: Any, read: Any, path: Path) -> Iterator[Issue]:
        exact = self if self.to_json else Comparison()
        ours, theirs = contents(sent), contents(read)
        if is_root_model(sent):
            yield from exact.losses(ours.get("root"), theirs["root"], path)
            return
        # A field that `model_construct` left unset takes its default.
        yield from exact._mappings(ours, theirs, path)
        if not self.to_json:
            private = getattr(read, "__pydantic_private__", None) or {}
            for name, value in (getattr(sent, "__pydantic_private__", None) or {}).items():
                if name not in private or not _equal(value, private[name]):
                    yield issue((*path, name), "is a private attribute, which would be lost")

    def _stand_in(self, sent: Any, read: Any, path: Path) -> Iterator[Issue]:
        theirs = contents(read)
        if is_root_model(read):
            yield from self.losses(sent, theirs["root"], path)
        elif isinstance(sent, Mapping):
            # What unknown keys and odd shapes mean is for the type and its validators to say.
            for key in sent.keys() & theirs.keys():
                if not _is_json(sent[key]):
                    yield from self.losses(sent[key], theirs[key], (*path, key))

    def _mappings(self, sent: Mapping[Any, Any], read: Mapping[Any, Any], path: Path) -> Iterator[Issue]:
        # Keys that stand for typed ones, "1" for 1, keep their order.
        typed = self.shaped and len(sent) == len(read) and not any(type(key) is str for key in read)
        for (key, item), twin in zip(sent.items(), read if typed else sent, strict=True):
            if twin in read:
                yield from self.losses(item, read[twin], (*path, str(key)))
            elif isinstance(key, str):
                yield issue((*path, key), f"{UNKNOWN_FIELD}, and would be lost")
            else:
                yield issue(path, f"must have string keys unless its type declares others, got {show(key)}")

    def _same_sequence(self, sent: Any, read: Any) -> bool:
        if not (isinstance(sent, SEQUENCES) and isinstance(read, SEQUENCES)):
            return False
        if self.shaped:
            return len(sent) <= len(read)  # a NamedTuple fills in its defaults
        return len(sent) == len(read) and (self.untyped or type(sent) is type(read))

    def _converted(self, sent: Any, read: Any, path: Path) -> bool:
        if type(sent) is int and type(read) is float:
            return False
        if type(sent) in _JSON:
            return self.shaped and not (isinstance(sent, list) and isinstance(read, Set) and len(sent) > len(read))
        if not self.untyped or type(read) not in _JSON or isinstance(sent, (Set, bytes, bytearray, memoryview)):
            return False
        return self.to_json is None or bool(self.to_json(sent, path) == read)


def _generic(value: object) -> Any:
    """The class without its type arguments: pydantic makes `Box[int]` a subclass of `Box`."""
    return getattr(type(value), "__pydantic_generic_metadata__", {}).get("origin") or type(value)


def _is_json(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str for key in value) and all(map(_is_json, value.values()))
    return all(map(_is_json, value)) if type(value) is list else type(value) in _SCALARS


def _equal(sent: Any, read: Any) -> bool:
    if isinstance(sent, datetime) and isinstance(read, datetime) and sent.tzinfo and read.tzinfo:
        # In the hour that daylight saving repeats, a time equals no time of another zone, not even its own instant.
        return sent - _EPOCH == read - _EPOCH
    try:
        return bool(sent == read)
    except Exception:  # an array's == has no truth value
        return False


def _change(sent: Any, read: Any) -> str:
    if type(sent) is type(read) and isinstance(sent, (*SEQUENCES, Set)):
        return "would be read back with other items"
    if type(sent) is type(read) or (type(sent) in _SCALARS and type(read) in _SCALARS):
        return f"would be read back as {show(read)}, not {show(sent)}"
    return f"would be read back as {type(read).__name__}, not {type(sent).__name__}"
