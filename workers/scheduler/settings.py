"""The arq worker that keeps the schedules. It runs none of the work itself."""

import logging
import os
import socket

from arq.connections import RedisSettings

from relay_actors import Relay
from relay_actors.integrations.arq import host, redis_settings

from .schedules import SCHEDULES


def arq_redis() -> RedisSettings:
    """arq needs a single server, so beside a Cluster or Sentinels it gets its own."""
    try:
        return redis_settings(os.environ.get("ARQ_URL") or os.environ.get("RELAY_URL", ""))
    except ValueError as error:
        raise SystemExit(f"The scheduler cannot start: {error}. Set RELAY_URL or ARQ_URL.") from None


# The arq command sets up only its own logger.
log = logging.getLogger("relay_actors")
log.addHandler(logging.StreamHandler())
log.setLevel(logging.INFO)

namespace = os.environ.get("RELAY_NAMESPACE", "relay")
# Its own queue: an arq worker that lacks these schedules would take their jobs and fail them.
queue = f"arq:schedules:{namespace}"

WorkerSettings = host(
    {
        "cron_jobs": SCHEDULES,
        "redis_settings": arq_redis(),
        "queue_name": queue,
        # For `arq --check`, which would otherwise pass as long as a scheduler on any host lives.
        "health_check_key": f"{queue}:health:{socket.gethostname()}",
        "health_check_interval": 10,
        # Otherwise SIGTERM cancels a tick in mid-fire, and can make arq skip its shutdown.
        "job_completion_wait": 8,
    },
    relay=Relay(namespace=namespace, name="scheduler"),
)
