"""Background work that all workers share: expired leases, the outbox, timers and retention."""
