--@include exit
-- Read an agent's head. A deadline counts even when no worker is there to fire its timer.
-- Command  agents.ReadHead
-- Reply    its JSON, if there is one

local missing_for = missing_key
missing_key = function(command)
  local missing = missing_for(command)
  return missing and is_overdue(head_of(command.agent)) and missing
end

return each(function(command)
  local head = head_of(command.agent)
  exit_if_overdue(head)
  return {"ok", head.generation and cjson.encode(head)}
end)
