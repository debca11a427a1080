"""Runs an app's workers as processes: `serve` in this one, a `Fleet` in children that it keeps alive."""

from .fleet import Fleet
from .plan import Plan
from .process import serve
from .signals import stop_on_signals

__all__ = ["Fleet", "Plan", "serve", "stop_on_signals"]
