--@include watch
-- Read the entry that ends a wait on an agent, or register for it.
-- Command  agents.Watch
-- Reply    the entry as JSON, if it is there

return each(watch)
