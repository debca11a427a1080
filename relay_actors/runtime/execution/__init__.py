"""Running users' functions: their contexts, timeouts, retries and instruments."""
