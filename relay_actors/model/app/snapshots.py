"""When an actor's snapshot may stand in for its log: it was made by this code, and it gives back the same state."""

import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from functools import cache, partial
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ..payloads import canonical

_IMPORTED = re.compile(rb"^[ \t]*(?:from +(\w+)|import +([\w., ]+))", re.MULTILINE)
_STARTED = datetime.now().timestamp()
_COMPARED_WHOLE = frozenset({str, bytes, int, float, bool, set, frozenset, datetime, time})


def fingerprint(roots: Iterable[object]) -> str:
    """A digest of the app's source files, and of the values that the roots name, which may come from elsewhere.

    It errs on the side of changing, as with another version of Python: that only costs a rebuild from the log.
    """
    digest, seen, waiting = blake2b(digest_size=8), {}, list(roots)
    packages = {_package(root) for root in waiting if isinstance(root, FunctionType)}
    digest.update(_source_digest(frozenset(packages)))
    for thing in waiting:
        with suppress(Exception):  # Whatever is no payload has no value to go by.
            digest.update(canonical(thing) + b"\0")
        if id(thing) in seen:
            continue
        seen[id(thing)] = thing  # It is kept, so that nothing else gets its id.
        if isinstance(thing, CodeType):
            digest.update(thing.co_code + " ".join(thing.co_names).encode())
            waiting += thing.co_consts
        elif isinstance(thing, FunctionType | type) and _is_installed(thing) and _package(thing) not in packages:
            digest.update(thing.__qualname__.encode())
        else:
            waiting += _named_by(thing)
    return digest.hexdigest()


@cache
def _source_digest(own: frozenset[str]) -> bytes:
    """Of these packages, and of all that they import but libraries. It is the same whatever is loaded so far."""
    digest, packages = blake2b(), sorted(own)
    for package in packages:
        for file in _files_of(package, is_own=package in own):
            source = file.read_bytes()
            # A file that was saved since this process began may not be the code that it runs.
            digest.update(source if file.stat().st_mtime < _STARTED else os.urandom(8))
            names = (name for found in _IMPORTED.findall(source) for name in b"".join(found).decode().split(","))
            packages += sorted({re.split(r"\W", name.strip())[0] for name in names} - {"", *packages})
    return digest.digest()


def _files_of(package: str, is_own: bool) -> list[Path]:
    if module := sys.modules.get(package):
        places = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    else:
        spec = find_spec(package)
        places = (spec.submodule_search_locations or [spec.has_location and spec.origin]) if spec else []
    if package == _package(fingerprint):
        return []
    paths = [Path(place) for place in places if place and (is_own or not _is_library(place))]
    return [file for path in paths for file in (path, *sorted(path.rglob("*.py"))) if file.is_file()]


def _is_library(path: str) -> bool:
    return path.startswith(sysconfig.get_path("stdlib")) or "-packages" in path


def _package(thing: object) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def _is_installed(thing: object) -> bool:
    """Whether it is Python's or a library's. The app may be installed too, so its own package never counts."""
    path = getattr(sys.modules.get(getattr(thing, "__module__", "")), "__file__", "") or ""
    return _package(thing) == "builtins" or _is_library(path)


def _named_by(thing: object) -> Iterator[object]:
    if isinstance(thing, FunctionType):
        yield from (thing.__code__, thing.__defaults__, thing.__kwdefaults__)
        names = list(_names_in(thing.__code__))
        for value in (thing.__globals__[name] for name in names if name in thing.__globals__):
            yield from (vars(value).get(name) for name in names) if isinstance(value, ModuleType) else [value]
        for cell in thing.__closure__ or ():
            with suppress(ValueError):  # Not assigned yet.
                yield cell.cell_contents
    elif isinstance(thing, type):
        yield from thing.__bases__
        for name, member in vars(thing).items():
            if not name.startswith("__") or name in ("__init__", "__post_init__"):
                yield getattr(member, "fget", None) or getattr(member, "__func__", member)
    elif isinstance(thing, MethodType):
        yield from (thing.__func__, type(thing.__self__))
    elif isinstance(thing, partial):
        yield from (thing.func, thing.args, thing.keywords)
    elif isinstance(thing, dict | list | tuple):
        yield from thing.values() if isinstance(thing, dict) else thing
    elif callable(thing) and (wrapped := getattr(thing, "__dict__", {}).get("__wrapped__")):
        yield wrapped


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def is_same_state(kept: object, restored: object) -> bool:
    """Stricter than `==`, which takes a `Counter` for a `dict` and overlooks attributes that are no fields."""
    partners: dict[int, object] = {}
    pairs: list[tuple[Any, Any]] = [(kept, restored)]
    for one, other in pairs:
        cls = type(one)
        if one is other or partners.get(id(one)) is other is not None:
            continue
        if cls is not type(other) and {cls, type(other)} != {int, float}:
            return False
        if partners.setdefault(id(one), other) is not other and cls.__hash__ is None:
            return False  # One list in two places has come back as two lists.
        if cls in _COMPARED_WHOLE:
            # A time zone comes back as its offset, and would no longer follow the changes of the clocks.
            if one != other or (getattr(one, "tzinfo", None) and one.tzinfo.utcoffset(None) is None):
                return False
            continue
        parts, other_parts = _parts(one), _parts(other)
        if len(parts) != len(other_parts):
            return False
        pairs += zip(parts, other_parts, strict=True)
    return True


def _parts(value: Any) -> list[Any]:
    """All that makes up a value, as `copy` and `pickle` would take it apart."""
    if type(value) in (list, tuple):
        return list(value)
    if type(value) is dict:
        # A model also remembers which of its fields were given, which is no part of the state.
        return [item for item in value.items() if item[0] != "__pydantic_fields_set__"]
    if isinstance(value, FunctionType | type):
        return [id(value)]
    parts = [list(part) if isinstance(part, Iterator) else part for part in value.__reduce_ex__(4)]
    # Attributes, unlike the items of a dict, have no order that code could depend on.
    return [dict(sorted(part.items())) if type(part) is dict else part for part in parts]
