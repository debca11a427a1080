"""Durable agents: their functions run on a deterministic loop, and every operation is recorded and replayed."""
