"""What every kind of URL gives."""

from pathlib import Path

from redis.asyncio.connection import AbstractConnection

from ...clock import Clock
from .connections import Options, connect


class Endpoint:
    """One server. `label` is its URL without credentials, the only form that goes in logs and errors.

    A worker's lease thread shares it with the main loop, so it holds nothing that belongs to a loop.
    """

    folder: Path | None = None
    """Where a private server keeps its data, and so its archive."""

    start_up = 0.0
    """Seconds that a first connection may take beyond `connect_timeout`."""

    def __init__(self, label: str, options: Options) -> None:
        self.label = label
        self.clock = Clock()
        self.moves = 0
        """Rises when connections that still work may no longer be to the primary."""
        self.has_admitted = False
        """Whether the server has ever accepted this client's credentials."""
        self._options = options

    @property
    def default_shards(self) -> int:
        return 1

    @property
    def is_cluster(self) -> bool:
        """Known once it has been dialled."""
        return False

    @property
    def exists(self) -> bool:
        """False if to dial it would be to create it."""
        return True

    def address_of(self, slot: int) -> str:
        return self.label

    def a_slot_of_each_primary(self) -> list[int]:
        return [0]

    async def dial(self, slot: int) -> AbstractConnection:
        return await connect(self._options)

    async def count_moves(self) -> None:
        """Keeps `moves` up to date until it is cancelled. Most servers refuse a command instead, so need nothing."""
