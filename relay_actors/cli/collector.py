"""Python's garbage collector, set for a process that has started and is about to be busy."""

import gc


def calm_the_collector() -> None:
    """By default it walks every imported module, and all the work in flight, many times a second on a busy worker."""
    gc.freeze()
    young, *older = gc.get_threshold()
    if young:  # Zero means that the app has turned it off.
        gc.set_threshold(max(young, 50_000), *older)
