--@include spawn
-- Start the next generation of an agent that did not complete.
-- Command  agents.Retry
-- Reply    as spawn's
-- Events   agent.spawned

return each(function(command)
  local head = head_of(command.agent)
  if not head.generation then return no_agent(command.agent) end
  if not started_by(head, command) then
    if head.state ~= "exited" or head.cause == "completed" then
      local state = head.cause and "has completed" or "is " .. head.state
      return {"conflict", "the agent '" .. head.name .. "' " .. state .. "; only one that exited early can be retried"}
    end
    if command.of and command.of ~= head.generation then return {"conflict", "'" .. head.name .. "' was started again meanwhile"} end
    local passed = passed_budget(head, command)
    if passed then return {"conflict", "the agent '" .. head.name .. "' needs a larger budget to be retried: " .. passed} end
    if FULL then return NO_ROOM end
    revive(head, command)
  end
  return handle_of(head, command.generation, true)
end)
