--@include spawn
-- Start an agent, or attach to the one with that name.
-- Command  agents.Spawn
-- Reply    nothing if this command made it and it has no parent; otherwise its generation, kind, parent and created
-- Events   agent.spawned; agent.exited of one that it replaces

return each(function(command)
  local reply, is_as_asked = spawn(command)
  return is_as_asked and OK or reply
end)
