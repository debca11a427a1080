"""Which library serves a type: msgspec where it can, because it is faster; otherwise pydantic."""

from functools import lru_cache
from inspect import isroutine
from typing import Any, ForwardRef

from ..errors import InvalidSchema
from .codec import Codec
from .forms import Form, name_of
from .survey import Survey


def codec_for(spec: Any) -> Codec:
    return _cached(Form(spec))


@lru_cache(maxsize=4096)
def _cached(form: Form) -> Codec:
    try:
        if isinstance(form.spec, (str, ForwardRef)):
            raise TypeError("it is the name of a type; pass the type itself")
        if isroutine(form.spec):  # pydantic would call it with each payload
            raise TypeError("it is a function")
        survey = Survey(form.spec)
        codec = _choose(Any if form.spec is object else form.spec, survey)
    except Exception as error:  # the libraries, and the annotations they evaluate, raise all kinds
        reason = str(error).partition("\n")[0]
        if isinstance(error, NameError):
            reason += ". Define the types of its fields at the top level of the module, outside `if TYPE_CHECKING`."
        raise InvalidSchema(f"{name_of(form.spec)} cannot be a payload type: {reason}") from error
    codec.has_any, codec.has_sets = survey.has_any, survey.has_sets
    return codec


def _choose(spec: Any, survey: Survey) -> Codec:
    if survey.needs_msgspec and survey.needs_pydantic:
        raise TypeError(
            f"only msgspec checks {survey.needs_msgspec} and only pydantic checks {survey.needs_pydantic}. "
            "Use one library's constraints."
        )
    if survey.needs_msgspec:
        return _msgspec(spec)
    if survey.needs_pydantic:
        return _pydantic(spec)
    first, second = (_pydantic, _msgspec) if survey.has_models else (_msgspec, _pydantic)
    try:
        return first(spec)
    except Exception as error:
        try:
            return second(spec)
        except Exception:
            raise error from None


def _msgspec(spec: Any) -> Codec:
    from .with_msgspec.codec import MsgspecCodec

    return MsgspecCodec(spec, foreign=_foreign)


def _pydantic(spec: Any) -> Codec:
    from .with_pydantic.codec import PydanticCodec  # pydantic is slow to import

    return PydanticCodec(spec)


@lru_cache(maxsize=1024)
def _foreign(cls: Any) -> Codec:
    """The codec of a class that msgspec does not know, such as a model or a Path inside a Struct."""
    return _pydantic(cls)
