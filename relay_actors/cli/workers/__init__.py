"""Runs an app's workers as processes: `serve` in this one, a `Supervisor` in children that it keeps alive."""

from .config import Address as Address
from .config import WorkerConfig as WorkerConfig
from .monitoring import announce_monitor as announce_monitor
from .monitoring import monitor_children as monitor_children
from .monitoring import monitor_process as monitor_process
from .options import monitoring_options as monitoring_options
from .process import serve as serve
from .signals import stop_on_signals as stop_on_signals
from .supervisor import Supervisor as Supervisor
from .tracing import export_traces as export_traces
