"""`Worker` and all that it runs.

worker/       its own life, and its lease
dispatch/     choosing the next job          capacity/     slots and limits
execution/    running users' functions       maintenance/  expired leases, the outbox, timers, retention
actions.py, agents/, actors/, listeners/     each sort of work
ownership.py, draft.py                       holding an agent or an actor, and committing what it does
simulation/   a worker on a clock that can skip, for users' tests
"""
