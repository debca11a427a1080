"""The private server behind `embedded://DIR`.

It stops 5 seconds after its last client leaves, or when its directory is removed; processes that were using it then go
on with a new, empty one. Redis and fakeredis both write each change to the append-only file in `DIR/embedded` before
they reply, sync it every second, and rewrite it when it has doubled. fakeredis refuses a file that it cannot read,
such as one with a binary snapshot, and leaves it for Redis.
"""

from relay_actors.store.embedded.launch import ensure_server as ensure_server
