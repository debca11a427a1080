"""What a worker process imports: the app, behind its own proxies."""

import json
import os
import signal

from relay_actors.store.commands.archive import Move
from tests.chaos.app import app
from tests.chaos.detour import detour
from tests.chaos.unfenced import remove_fencing

__all__ = ["app"]


def die_at_next_move(*_):
    """`keys` is called as the command is sent, which is after the archive has confirmed the segment."""
    Move.keys = lambda _: os.kill(os.getpid(), signal.SIGKILL)


signal.signal(signal.SIGUSR2, die_at_next_move)
detour(dict(json.loads(os.environ["CHAOS_PROXIES"]))).start()
if os.environ["CHAOS_FENCING"] == "off":
    remove_fencing()
