"""What `relay_actors.testing` needs of the engine, and the only part of it that it imports. None of it is public."""

from ...model.durations import Duration, seconds
from .overlay import Overlay, Substitute
from .rehearsal import Rehearsal, StoredLog, read_stored_log, rehearse
from .world import CommitPoint, World

__all__ = [
    "CommitPoint",
    "Duration",
    "Overlay",
    "Rehearsal",
    "StoredLog",
    "Substitute",
    "World",
    "read_stored_log",
    "rehearse",
    "seconds",
]
