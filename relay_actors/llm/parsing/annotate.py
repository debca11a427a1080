"""Shows a model its own JSON, with each error marked where it is."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from relay_actors import Issue
from relay_actors.llm.parsing.paths import step


def annotate(value: Any, issues: Sequence[Issue]) -> str:
    text = "\n".join(_lines(value, "$", "", "", "", issues))
    return text.encode(errors="backslashreplace").decode()  # A lone surrogate could not be sent back.


def _lines(value: Any, path: str, indent: str, label: str, comma: str, issues: Sequence[Issue]) -> Iterator[str]:
    """`issues` are those at or below `path`. A member with none takes one line, which saves tokens."""
    if not issues or not isinstance(value, dict | list):
        yield f"{indent}{label}{_dump(value)}{comma}{_mark(issues, path)}"
        return
    members = list(value.items() if isinstance(value, dict) else enumerate(value))
    body: list[str] = []
    for index, (key, member) in enumerate(members, 1):
        inner = path + step(key)
        below = [issue for issue in issues if _within(issue.path, inner)]
        issues = [issue for issue in issues if issue not in below]
        name = f"{_dump(key)}: " if isinstance(key, str) else ""
        body += _lines(member, inner, indent + "  ", name, "," if index < len(members) else "", below)
    opener, closer = "{}" if isinstance(value, dict) else "[]"
    yield f"{indent}{label}{opener}{_mark([issue for issue in issues if issue.path == path], path)}"
    yield from body
    yield from (indent + _mark([absent], path) for absent in issues if absent.path != path)
    yield f"{indent}{closer}{comma}"


def _within(path: str, ancestor: str) -> bool:
    return path.startswith(ancestor) and path[len(ancestor) : len(ancestor) + 1] in ("", ".", "[")


def _mark(issues: Sequence[Issue], path: str) -> str:
    notes = "; ".join(issue.message if issue.path == path else str(issue) for issue in issues)
    return f"  // ERROR: {' '.join(notes.splitlines())}" if issues else ""


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
