"""An event-sourced actor framework on Redis Streams."""
