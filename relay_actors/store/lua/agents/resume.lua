--@include budgets
-- Lift an agent's own pause and its budget's, or else let one that is blocked try its replay again.
-- Command  agents.Resume
-- Reply    whether it was either
-- Events   agent.unpaused

local function conflict(head, text) return {"conflict", "'" .. head.name .. "' " .. text} end

-- Its descendants reserve only what it had a cap on when they began, so a cap that is new would not hold.
local function refusal_of_budget(head, command)
  if head.state == "exited" and (head.overspent or not has_loose(head)) then
    return conflict(head, "has exited. To go on under a new budget, retry it.")
  elseif command.max_tokens and not head.max_tokens or command.max_nano_usd and not head.max_nano_usd then
    local unit = command.max_tokens and not head.max_tokens and "tokens" or "usd"
    return conflict(head, "has no budget of its own in " .. unit .. ", and a resume can only change the totals that it has")
  end
  local passed = passed_budget(head, command, head.short_of and {[head.short_of] = 1})
  if passed then return conflict(head, "needs a larger budget to be resumed: " .. passed) end
end

-- Its code goes on reading the `first` totals, or a replay could take another path.
local function set_total(head, unit, total)
  if not total then return end
  set(head, "first_" .. unit, head["first_" .. unit] or head["max_" .. unit])
  set(head, "max_" .. unit, total)
end

return each(function(command)
  local head = head_of(command.agent)
  if not head.generation then return no_agent(command.agent) end
  local is_short = head.short_of and not command.keep and (head.state ~= "exited" or has_loose(head))
  if is_short or command.max_tokens or command.max_nano_usd or command.on_exceeded then
    local refusal = refusal_of_budget(head, command)
    if refusal then return refusal end
    set_total(head, "tokens", command.max_tokens)
    set_total(head, "nano_usd", command.max_nano_usd)
    set(head, "on_exceeded", command.on_exceeded or head.on_exceeded)
    if is_short then set_shortage(head, nil, nil, command.by) else announce_room(head) end
  end
  if is_short or head.paused and not command.keep then
    set_pause(head, "paused", false, command.by)
    return {"ok", 1}
  end
  if head.unfunded and not command.keep and head.state ~= "blocked" then
    return conflict(head, "is paused by the budget of '" .. lines(head.unfunded)[1] .. "'. Resume that with a larger one.")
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
