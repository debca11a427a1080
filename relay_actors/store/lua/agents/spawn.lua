--@include spawn
-- Start an agent, or attach to the one with that name.
-- Command  agents.Spawn
-- Reply    nothing if this command made it and it has no parent; otherwise its generation, kind, parent and created
-- Events   agent.spawned; agent.exited of one that it replaces

return each(function(command)
  local reply = spawn(command)
  -- One that is started again keeps the parent that it had.
  return reply[5] == 1 and reply[4] == "" and OK or reply
end)
