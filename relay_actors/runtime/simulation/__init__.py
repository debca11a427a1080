"""What `relay_actors.testing` needs of the engine, and the only part of it that it imports. None of it is public."""

from ...model.durations import seconds as seconds
from ...store.heads import Head as Head
from ..agents.replay.dry_run import DryRunner as DryRunner
from ..agents.replay.dry_run import DryRunResult as DryRunResult
from ..agents.replay.dry_run import StoredLog as StoredLog
from ..agents.replay.dry_run import read_stored_log as read_stored_log
from .overlay import Overlay as Overlay
from .overlay import Substitute as Substitute
from .world import CommitPoint as CommitPoint
from .world import World as World
