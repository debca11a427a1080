-- Delete a durable listener's group and position.
-- Command  feed.RemoveListener
-- Reply    whether there was one

return each(function(command)
  redis.pcall("XGROUP", "DESTROY", key("feed"), command.group)
  redis.call("HDEL", key("catalog"), "listener:" .. command.group)
  return {"ok", redis.call("HDEL", key("listeners"), command.group)}
end)
