"""What a worker process is to run."""

from msgspec import Struct

# After its drain a worker cancels what is left, gives it back and closes its lifespan.
_WIND_UP = 15.0


class Plan(Struct, frozen=True, kw_only=True):
    """`app` is `MODULE:APP`. The rest are arguments of `Relay` and `Worker`, with the same defaults."""

    app: str
    url: str | None
    namespace: str
    concurrency: int = 256
    lease: float = 10
    drain: float = 25

    @property
    def time_to_stop(self) -> float:
        """A process that has not ended this long after it was asked to is stuck."""
        return self.drain + _WIND_UP
