"""Helpers for an app's own tests. They need no Redis, and no pytest. See docs/build/testing.md."""

from relay_actors.testing.replays import ReplayReport, replay_log, save_log
from relay_actors.testing.scripted_model import ScriptedModel, final_answer, tool_call
from relay_actors.testing.stand_ins import StandIn
from relay_actors.testing.testbed import Testbed

__all__ = ["ReplayReport", "ScriptedModel", "StandIn", "Testbed", "final_answer", "replay_log", "save_log", "tool_call"]
