"""What a worker process imports: the app, behind its own proxies."""

import json
import os

from tests.chaos.app import app
from tests.chaos.detour import detour
from tests.chaos.unfenced import remove_fencing

__all__ = ["app"]

detour(dict(json.loads(os.environ["CHAOS_PROXIES"]))).start()
if os.environ["CHAOS_FENCING"] == "off":
    remove_fencing()
