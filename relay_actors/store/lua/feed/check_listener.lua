-- Tell whether a durable listener is done with every event up to a position. A removed one is.
-- Command  feed.CheckListener
-- Reply    whether it is

return each(function(command)
  local state = redis.call("HGET", key("listeners"), command.group)
  if not state then return {"ok", 1} end
  local unread = redis.call("XRANGE", key("feed"), "(" .. string.match(state, "%S+"), command.position, "COUNT", 1)[1]
  local unfinished = redis.pcall("XPENDING", key("feed"), command.group, "-", command.position, 1)[1]
  return {"ok", (unread or unfinished) and 0 or 1}
end)
