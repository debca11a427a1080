"""Places in a value, spelled as in `Issue.path`."""

import json
from collections.abc import Iterable

Key = str | int


def step(key: Key) -> str:
    if isinstance(key, int):
        return f"[{key}]"
    return f".{key}" if key.isidentifier() else f"[{json.dumps(key, ensure_ascii=False)}]"


def path_of(keys: Iterable[Key]) -> str:
    return "$" + "".join(map(step, keys))
