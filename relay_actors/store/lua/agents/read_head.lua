-- Read an agent's head.
-- Command  agents.ReadHead
-- Reply    its JSON, which is empty if there is none; and its snapshot if that was asked for

return each(function(command)
  local snapshot = command.snapshot and redis.call("HGETALL", key("snapshot:" .. command.agent))
  return {"ok", redis.call("GET", key("agent:" .. command.agent)) or "{}", snapshot or {}}
end)
