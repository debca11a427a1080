"""`Relay` and its handles."""
