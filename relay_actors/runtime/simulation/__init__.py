"""What `relay_actors.testing` needs of the engine, and the only part of it that it imports. None of it is public."""

from ...model.durations import Duration as Duration
from ...model.durations import seconds as seconds
from .overlay import Overlay as Overlay
from .overlay import Substitute as Substitute
from .rehearsal import Rehearsal as Rehearsal
from .rehearsal import StoredLog as StoredLog
from .rehearsal import read_stored_log as read_stored_log
from .rehearsal import rehearse as rehearse
from .world import CommitPoint as CommitPoint
from .world import World as World
