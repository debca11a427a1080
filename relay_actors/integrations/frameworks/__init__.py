"""What the adapters for other agent frameworks share. It is written on the public API, as yours could be.

The framework's own loop is the agent's replayed function. An adapter finds the places where that loop touches the
world, and passes each to a `Recorder`, which makes it a step and writes the events of a model agent.
"""
