--@include watch
-- Read the entry that ends a wait on an agent, or register for it, or take that back.
-- Command  agents.Watch
-- Reply    the entry as JSON, if it is there; or else "" and the ms to the agent's deadline, if it has one

return each(function(command)
  if command.leaving then return unwatch(command) end
  local reply, head = watch(command), head_of(command.agent)
  if reply == OK and head.deadline then return {"ok", "", whole(until_deadline(head))} end
  return reply
end)
