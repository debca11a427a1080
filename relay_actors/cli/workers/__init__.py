"""Runs an app's workers as processes: `serve` in this one, a `Fleet` in children that it keeps alive."""

from .config import Address as Address
from .config import Plan as Plan
from .fleet import Fleet as Fleet
from .monitoring import announce_monitor as announce_monitor
from .monitoring import monitor_fleet as monitor_fleet
from .monitoring import monitor_process as monitor_process
from .options import monitoring_options as monitoring_options
from .process import serve as serve
from .signals import stop_on_signals as stop_on_signals
from .tracing import export_traces as export_traces
