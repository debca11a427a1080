--@include control
-- Lift an agent's own pause, or else let one that is blocked try its replay again.
-- Command  agents.Resume
-- Reply    whether it was either
-- Events   agent.unpaused

return each(function(command)
  local head = head_of(command.agent)
  if not head.generation then return no_agent(command.agent) end
  if head.paused and not command.keep then
    set_pause(head, "paused", false, command.by)
    return {"ok", 1}
  end
  if head.state ~= "blocked" then return {"ok", 0} end
  if command.keep and not head.disputed then
    return {"conflict", "'" .. head.name .. "' is not blocked on a changed or renamed operation, so there is nothing to keep"}
  end
  set(head, "resumed", "resume")
  set(head, "keep", command.keep)
  set(head, "disputed", nil)
  make_ready(head)
  return {"ok", 1}
end)
