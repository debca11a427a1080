"""The command that every connection begins with."""

from .base import Command


class OpenNamespace(Command, kw_only=True):
    script = "admin/namespace"

    format: int
    shards: int
    must_exist: bool = False
