"""From a URL to a connection with the primary that holds a slot.

Every command is a script on one slot, so routing is this small, and redis-py's Cluster and Sentinel clients are not
used: they resend commands unseen, and behave differently in each release that is supported.
"""

from .base import Endpoint as Endpoint
from .connections import ask as ask
from .connections import hang_up as hang_up
from .urls import endpoint_for as endpoint_for
