"""The parts of `relay-actors map`: from a file's rows to agents, and from their outcomes to lines."""
