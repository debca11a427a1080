--@include spawn
-- Start an agent, or attach to the one with that name.
-- Command  agents.Spawn
-- Reply    generation, kind, parent, created (0 or 1)
-- Events   agent.spawned; agent.exited of one that it replaces

return each(spawn)
