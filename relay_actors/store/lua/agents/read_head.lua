-- Read an agent's head.
-- Command  agents.ReadHead
-- Reply    its JSON, if there is one

return each(function(command) return {"ok", redis.call("GET", key("agent:", command.agent)) or nil} end)
