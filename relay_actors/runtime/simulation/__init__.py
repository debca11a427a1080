"""What `relay_actors.testing` needs of the engine, and the only part of it that it imports. None of it is public."""

from ...model.durations import Duration as Duration
from ...model.durations import seconds as seconds
from ..agents.replay.dry_run import Rehearsal as Rehearsal
from ..agents.replay.dry_run import StoredLog as StoredLog
from ..agents.replay.dry_run import read_stored_log as read_stored_log
from ..agents.replay.dry_run import rehearse as rehearse
from .overlay import Overlay as Overlay
from .overlay import Substitute as Substitute
from .world import CommitPoint as CommitPoint
from .world import World as World
