"""What Redis says of itself, as `Relay.servers` gives it."""

from msgspec import Struct


class ServerInfo(Struct, frozen=True, kw_only=True):
    """One primary. What it will not tell is None, as all is where `INFO` is forbidden.

    `uptime` is in seconds and memory in bytes; a `max_memory` of 0 is no limit. `saving_fails` means that its last
    write of the append-only file or of a snapshot failed.
    """

    address: str
    version: str | None = None
    uptime: int | None = None
    replicas: int | None = None
    append_only: bool | None = None
    saving_fails: bool | None = None
    eviction_policy: str | None = None
    evicted_keys: int | None = None
    used_memory: int | None = None
    max_memory: int | None = None
