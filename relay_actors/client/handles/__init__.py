"""What a `Relay` gives for one call, one agent or one channel."""
