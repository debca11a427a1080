"""From a URL to a connection with the primary that holds a slot.

Every command is a script on one slot, so routing is this small, and redis-py's Cluster and Sentinel clients are not
used: they resend commands unseen, and behave differently in each release that is supported.
"""

from .base import Endpoint
from .connections import ask, hang_up
from .urls import endpoint_for

__all__ = ["Endpoint", "ask", "endpoint_for", "hang_up"]
