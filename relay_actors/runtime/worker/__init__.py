"""A worker's own life: starting, its lease, what it announces, and draining."""
