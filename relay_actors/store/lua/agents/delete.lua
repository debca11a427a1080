--@include exit
-- Erase every generation of an agent that has exited, or an actor that has no open call.
-- Command  control.Delete

return each(function(command)
  local head = head_of(command.agent)
  if not head.generation then return OK end
  if head.generation ~= command.generation then return {"conflict", "'" .. head.name .. "' was started again meanwhile"} end
  if head.actor and (head.mail or "0") ~= "0" then return {"conflict", "the actor '" .. head.name .. "' has open calls"} end
  if not head.actor and head.state ~= "exited" then return {"conflict", "'" .. head.name .. "' has not exited"} end
  if has_loose(head) then return {"conflict", "the budget of '" .. head.name .. "' still covers living agents. Release them first."} end
  if command.checking then return OK end

  if head.owner then signal(head.owner, "mail", head.name) end
  disown(head)
  unschedule(expiry_timer(head.name, head.generation))
  for _, generation in ipairs(redis.call("HKEYS", key("past:", head.name))) do unschedule(expiry_timer(head.name, generation)) end
  redis.call("UNLINK", key("snapshot:", head.name), key("waits:", head.name))
  set(head, "unread_after", nil)
  erase(head)
  return OK
end)
