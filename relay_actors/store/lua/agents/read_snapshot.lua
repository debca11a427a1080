-- Read an actor's snapshot.
-- Command  agents.ReadSnapshot
-- Reply    its fields

return each(function(command) return {"ok", redis.call("HGETALL", key("snapshot:", command.agent))} end)
