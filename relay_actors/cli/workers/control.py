"""What a supervisor and its child say to each other, as JSON lines on a socket pair.

The socket keeps the URL's password out of the child's arguments and environment. The kernel closes it however the
parent dies, which is how the child knows to stop.
"""

import msgspec
from msgspec import Struct

from .config import WorkerConfig


class Start(Struct, tag=True):
    """To the child, first."""

    config: WorkerConfig
    log_level: int


class Started(Struct, tag=True):
    """From the child: its worker is taking work. `monitor` is the port of its own monitor, if it has one."""

    monitor: int | None


class StartFailed(Struct, tag=True):
    """From the child: the arguments of the `CommandError` that stopped it."""

    message: str
    exit_code: int
    traceback: str


class CatchUp(Struct, tag=True):
    """To a ready child, which sends it back once the app's listeners have handled what is on the feed."""


def line_of(message: Struct) -> bytes:
    return msgspec.json.encode(message) + b"\n"
