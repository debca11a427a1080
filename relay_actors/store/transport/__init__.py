"""Getting commands to Redis and hints back: connections, batching, and resending through outages."""
