"""Cron schedules, arq functions as actions, and a `Worker` inside an arq worker. See docs/start/arq.md."""

from importlib.util import find_spec

if not find_spec("arq"):
    raise ImportError("relay_actors.integrations.arq needs the arq extra: pip install 'relay-actors[arq]'")

from .functions import ArqFunctions
from .hosting import host
from .schedules import schedule
from .urls import redis_settings

__all__ = ["ArqFunctions", "host", "redis_settings", "schedule"]
