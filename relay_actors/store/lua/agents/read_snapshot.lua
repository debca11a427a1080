--@include pages
-- Read an actor's snapshot.
-- Command  agents.ReadSnapshot
-- Reply    its fields

return each(function(command)
  local snapshot = redis.call("HGETALL", key("snapshot:", command.agent))
  replied = replied + size_of(snapshot)
  return {"ok", snapshot}
end)
