"""What a worker process is to run."""

from typing import NamedTuple

from msgspec import Struct

# After its drain a worker cancels what is left, gives it back and closes its lifespan.
_SHUTDOWN_GRACE = 15.0

LOOPBACK = "127.0.0.1"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class WorkerConfig(Struct, frozen=True, kw_only=True):
    """`app` is `MODULE:APP`. Up to `drain`, the rest are arguments of `Relay` and `Worker`, with their defaults."""

    app: str
    url: str | None
    namespace: str
    concurrency: int = 256
    lease: float = 10
    drain: float = 25
    monitor: Address | None = None
    otel: bool = False

    @property
    def time_to_stop(self) -> float:
        """A process that has not ended this long after it was asked to is stuck."""
        return self.drain + _SHUTDOWN_GRACE
