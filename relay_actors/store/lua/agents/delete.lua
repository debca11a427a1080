--@include exit
-- Erase every generation of an agent that has exited, or an actor that has no open call.
-- Command  control.Delete

local function erase_from_archive(name, chains, generations)
  if context.archive then add_filing({type = "erase", name = name, chains = chains[1] and chains, generations = generations}) end
  return OK
end

return each(function(command)
  local head, chains = head_of(command.agent), command.chains or {}
  -- Only the archive has it, and the name may be another's by now.
  if not head.generation or command.archived and head.chain ~= chains[1] then
    return command.checking and OK or erase_from_archive(command.agent, chains)
  end
  if head.generation ~= command.generation then return {"conflict", "'" .. head.name .. "' was started again meanwhile"} end
  if head.actor and (head.mail or "0") ~= "0" then return {"conflict", "the actor '" .. head.name .. "' has open calls"} end
  if not head.actor and head.state ~= "exited" then return {"conflict", "'" .. head.name .. "' has not exited"} end
  if has_loose(head) then return {"conflict", "the budget of '" .. head.name .. "' still covers living agents. Release them first."} end
  if command.checking then return OK end

  if head.owner then signal(head.owner, "mail", head.name) end
  disown(head)
  local generations = redis.call("HKEYS", key("past:", head.name))
  generations[#generations + 1], chains[#chains + 1] = head.generation, head.chain
  for _, generation in ipairs(generations) do unschedule(expiry_timer(head.name, generation)) end
  if head.due then redis.call("ZREM", key("cooling"), head.name) end
  redis.call("UNLINK", key("snapshot:", head.name), key("waits:", head.name))
  set(head, "unread_after", nil)
  erase(head)
  return erase_from_archive(head.name, chains, generations)
end)
