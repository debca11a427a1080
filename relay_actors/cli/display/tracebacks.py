"""A stored traceback, down to the frames that its reader wrote."""

import re

# A frame of this library or of the machinery under it, with the indented lines that follow it.
_NOT_THEIRS = re.compile(
    r'^  File "[^"\n]*/(?:relay_actors/(?:runtime|client|model|store)|asyncio|concurrent/futures)/.*\n(?:    .*\n)*',
    re.MULTILINE,
)


def own_frames(traceback: str) -> str:
    return _NOT_THEIRS.sub("", traceback)
