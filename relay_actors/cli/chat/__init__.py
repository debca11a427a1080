"""Talking to an agent on the standard streams, for `run` and `attach`."""
