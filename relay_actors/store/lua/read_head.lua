-- Read an agent's head.
-- Command  agents.ReadHead
-- Reply    its fields, or none; and its snapshot if that was asked for

return each(function(command)
  local snapshot = command.snapshot and redis.call("HGETALL", key("snapshot:" .. command.agent))
  return {"ok", redis.call("HGETALL", key("agent:" .. command.agent)), snapshot or {}}
end)
