"""The client for code that is not async: each method runs its `Relay` twin on a thread, and waits."""
