"""Sends a process's Redis connections through its proxies. A URL cannot: a Cluster's nodes give their own ports."""

from unittest.mock import patch

from redis.asyncio import Connection


def detour(ports):
    """A context manager. `ports` has each server's proxy."""
    direct = Connection.__init__

    def through_proxy(self, *, port=None, **options):
        # The check of a Sentinel URL makes a connection with no port, and never opens it.
        direct(self, port=ports[int(port)] if port else 0, **options)

    return patch.object(Connection, "__init__", through_proxy)
