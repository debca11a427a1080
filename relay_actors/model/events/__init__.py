"""Events: their classes, how they are read from stream entries, and the predicates that select them."""
