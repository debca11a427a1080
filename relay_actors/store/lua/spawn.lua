--@include spawn
-- Start an agent, or attach to the one with that name.
-- Command  agents.Spawn
-- Reply    nothing if this command made it; otherwise the generation, kind and parent of the one that is there, and 0
-- Events   agent.spawned; agent.exited of one that it replaces

return each(function(command)
  local reply = spawn(command)
  return reply[5] == 1 and OK or reply
end)
