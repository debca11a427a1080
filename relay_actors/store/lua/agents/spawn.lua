--@include spawn
--@include offers
-- Start an agent, or attach to the one with that name.
-- Command  agents.Spawn
-- Reply    nothing if this command made it and it has no parent; otherwise its generation, kind, parent and created,
--          then its tenant and labels if it has either
-- Events   agent.spawned; agent.exited of one that it replaces

finally(hand_off, grown)

return each(function(command)
  local reply, is_as_asked = spawn(command)
  local head = head_of(command.agent)
  return is_as_asked and head.tenant == command.tenant and head.labels == command.labels and OK or reply
end)
