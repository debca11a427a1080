"""The codec of each type, chosen once: msgspec where it can serve, because it is faster, and otherwise pydantic.

Microseconds of CPU for a record of three fields, best of five `timeit` runs on an AMD EPYC with Python 3.11:

- Struct. `encode`: 0.8. `decode`: 0.3.
- dataclass. `encode`: 1.5. `decode`: 0.5.
- pydantic model. `encode`: 3.2. `decode`: 1.4.
- a dict as `Any`. `encode`: 0.9. `decode`: 0.3.
- raw JSON Schema. `encode`: 24. `decode`: 23.

A model with defaults takes 1 to 3 µs more each way for its marks, and a walk in Python if it nests others. A dict
given for a typed record, or an instance given as `Any`, takes 20 to 45 µs to encode. To measure a type of yours:

    python -m timeit -s 'from relay_actors import Schema; s = Schema.of(list[int])' 's.encode([1, 2, 3])'
"""

from dataclasses import dataclass, field
from functools import lru_cache
from inspect import isroutine
from typing import Any, ForwardRef

from ..errors import InvalidSchema
from .codec import Codec
from .messages import name_of
from .traits import Traits
from .with_msgspec.codec import MsgspecCodec


@dataclass(unsafe_hash=True, slots=True)
class _TypeKey:
    """A type as a cache key. Python finds `int | str` equal to `str | int`, but their order decides between members."""

    key: object
    spec: Any = field(compare=False)


def _exact(spec: Any) -> object:
    if type(spec) is type:
        return spec
    if isinstance(args := getattr(spec, "__args__", None), tuple):
        return type(spec), getattr(spec, "__origin__", None), *map(_exact, args + getattr(spec, "__metadata__", ()))
    try:
        hash(spec)
    except TypeError:
        return id(spec)  # not reused while the _TypeKey holds its spec
    return type(spec), spec


def codec_for(spec: Any) -> Codec:
    """Raises `InvalidSchema` if `spec` cannot be a payload type."""
    return _build(_TypeKey(_exact(spec), spec))


@lru_cache(maxsize=4096)
def _build(key: _TypeKey) -> Codec:
    try:
        if isinstance(key.spec, (str, ForwardRef)):
            raise TypeError("it is the name of a type; pass the type itself")
        if isroutine(key.spec):  # pydantic would call it with each payload
            raise TypeError("it is a function")
        traits = Traits(key.spec)
        codec = _choose(Any if key.spec is object else key.spec, traits)
    except Exception as error:  # the libraries, and the annotations they evaluate, raise all kinds
        reason = str(error).partition("\n")[0]
        if isinstance(error, NameError):
            reason += ". Define the types of its fields at the top level of the module, outside `if TYPE_CHECKING`."
        raise InvalidSchema(f"{name_of(key.spec)} cannot be a payload type: {reason}") from error
    codec.name, codec.has_any, codec.has_sets = name_of(key.spec), traits.has_any, traits.has_sets
    codec.has_unset, codec.has_factories = traits.has_unset, traits.has_factories
    codec.is_typed = key.spec is not Any and key.spec is not object
    return codec


def _choose(spec: Any, traits: Traits) -> Codec:
    if traits.needs_msgspec and traits.needs_pydantic:
        raise TypeError(
            f"only msgspec checks {traits.needs_msgspec} and only pydantic checks {traits.needs_pydantic}. "
            "Use one library's constraints."
        )
    if traits.needs_msgspec or traits.needs_pydantic:
        return _msgspec(spec) if traits.needs_msgspec else _pydantic(spec)
    first, second = (_pydantic, _msgspec) if traits.has_models else (_msgspec, _pydantic)
    try:
        return first(spec)
    except Exception as error:
        try:
            return second(spec)
        except Exception:
            raise error from None


def _msgspec(spec: Any) -> Codec:
    return MsgspecCodec(spec, foreign=_foreign)


def _pydantic(spec: Any) -> Codec:
    from .with_pydantic.codec import PydanticCodec  # pydantic is slow to import

    return PydanticCodec(spec)


# For a class that msgspec does not know, such as a model or a Path inside a Struct.
_foreign = lru_cache(maxsize=1024)(_pydantic)
