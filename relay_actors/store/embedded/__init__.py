"""The private server behind `embedded://DIR`."""

from relay_actors.store.embedded.launch import ensure_server as ensure_server
