"""jsonschema's errors, in our wording."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ...errors import Issue
from ..messages import REQUIRED, UNKNOWN_FIELD, as_list, issue, show, violation

_PHRASES = {
    None: "is not allowed",
    "not": "must not match the schema under `not`",
    "anyOf": "must match one of its alternatives",
    "oneOf": "must match exactly one of its alternatives",
    "contains": "must contain an item that matches the schema under `contains`",
    "uniqueItems": "must not repeat an item",
}


def issues_of(error: Any) -> Iterator[Issue]:
    if error.validator in ("anyOf", "oneOf") and error.context:
        yield from _alternatives(error)
    else:
        yield _issue(error, _message(error))


def _issue(error: Any, message: str) -> Issue:
    about_key = "propertyNames" in list(error.absolute_schema_path)[:-1] and isinstance(error.instance, str)
    return issue(error.absolute_path, f"has a key that {message}" if about_key else message)


def _message(error: Any) -> str:
    keyword, rule = error.validator, error.validator_value
    if error.message.startswith((REQUIRED, UNKNOWN_FIELD)):
        return str(error.message)
    if keyword == "contentEncoding":
        keyword, rule = "format", f"{rule} string"
    if keyword in _PHRASES:
        return _PHRASES[keyword] + (f", got {show(error.instance)}" if keyword in ("not", "anyOf", "oneOf") else "")
    return violation(keyword, rule, error.instance) or f"is invalid: {error.message[:200]}"


def _alternatives(error: Any) -> Iterator[Issue]:
    """The issues against the alternative that was most likely meant."""
    branches = [list(errors) for _, errors in groupby(error.context, lambda e: tuple(e.relative_schema_path)[:1])]
    types = [next((e for e in errors if e.validator == "type" and not e.relative_path), None) for errors in branches]
    if all(types):
        names = dict.fromkeys(name for e in types if e for name in as_list(e.validator_value))
        yield _issue(error, str(violation("type", list(names), error.instance)))
        return
    fitting = [errors for errors, wrong_type in zip(branches, types, strict=True) if not wrong_type]
    tags = [next((e for e in errors if e.validator in ("const", "enum")), None) for errors in fitting]
    if len(fitting) > 1 and all(tags) and len({tuple(e.relative_path) for e in tags if e}) == 1:
        wrong = [e for e in tags if e]
        choices = [c for e in wrong for c in (e.validator_value if e.validator == "enum" else [e.validator_value])]
        yield _issue(wrong[0], str(violation("enum", choices, wrong[0].instance)))
        return
    _, closest = min(zip(tags, fitting, strict=True), key=lambda branch: (branch[0] is not None, len(branch[1])))
    for inner in closest:
        yield from issues_of(inner)
