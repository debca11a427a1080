"""A stored traceback, down to the frames that its reader wrote."""

import re

# A frame of this library or of the machinery under it, with the indented lines that follow it.
_NOT_THEIRS = re.compile(
    r'^  File "[^"\n]*/(?:relay_actors/(?:runtime|client|model|store)|asyncio|concurrent/futures)/.*\n(?:    .*\n)*',
    re.MULTILINE,
)


def own_frames(traceback: str) -> str:
    """Empty if there are none, as when the library itself refused something."""
    kept = _NOT_THEIRS.sub("", traceback)
    return kept if '  File "' in kept else ""
